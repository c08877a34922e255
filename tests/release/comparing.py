"""What it means for an answer to be the one that a release gave. Fields may be added, and nothing else."""

# They differ between two requests, or count passages of the search index, which a release may cut differently.
UNSTABLE = {"request_id", "chunks", "vectors"}


def differences(released, now, *, values=True, path=""):
    """Each released field that `now` lacks, or holds with another type or, with `values`, another value."""
    if isinstance(released, dict) and isinstance(now, dict):
        for field, value in released.items():
            if field in now:
                yield from differences(
                    value, now[field], values=values and field not in UNSTABLE, path=f"{path}.{field}"
                )
            else:
                yield f"{path}.{field} is missing"
    elif isinstance(released, list) and isinstance(now, list):
        if values and len(released) != len(now):
            yield f"{path} had {len(released)} items and has {len(now)}: {now!r:.300}"
        elif values:
            for place, pair in enumerate(zip(released, now, strict=True)):
                yield from differences(*pair, path=f"{path}[{place}]")
    elif (values and released != now) or (released is not None and type(released) is not type(now)):
        yield f"{path} was {released!r:.300} and is {now!r:.300}"


def assert_same(released, now, *, values=True):
    found = list(differences(released, now, values=values))
    assert not found, "\n".join(found)
