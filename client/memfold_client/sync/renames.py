"""Telling a rename from a deletion and a new file. It goes by the text, since an editor's save changes the inode."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePosixPath

from memfold_client.sync.record import Tracked

MIN_SHARED_LINES = 0.5  # of the longer text's


def renames(
    missing: Sequence[Tracked], new: Mapping[str, str], base: Callable[[str], str], text: Callable[[str], str]
) -> dict[str, str]:
    """The new path of each missing file, by id. `new` gives the digest at each path that is not tracked."""
    twins = defaultdict(list)
    for path, digest in new.items():
        twins[digest].append(path)
    found: dict[str, str] = {}
    for keeps_name in (True, False):
        for file in missing:
            name, paths = PurePosixPath(file.path).name, twins[file.digest]
            twin = next((path for path in paths if not keeps_name or path.endswith(f"/{name}")), None)
            if twin and file.id not in found:
                found[file.id] = twin
                paths.remove(twin)
    bases = {file.id: _lines(base(file.id)) for file in missing if file.id not in found and not file.erased}
    if bases:
        found |= _alike(bases, {path: _lines(text(path)) for paths in twins.values() for path in paths})
    return found


def _alike(bases: Mapping[str, set[str]], texts: Mapping[str, set[str]]) -> dict[str, str]:
    holders = defaultdict(list)
    for id, lines in bases.items():
        for line in lines:
            holders[line].append(id)
    pairs = [
        (shared / max(len(lines), len(bases[id])), path, id)
        for path, lines in texts.items()
        for id, shared in Counter(id for line in lines for id in holders.get(line, ())).items()
    ]
    found, taken = dict[str, str](), set[str]()
    for likeness, path, id in sorted(pairs, reverse=True):
        if likeness >= MIN_SHARED_LINES and id not in found and path not in taken:
            found[id] = path
            taken.add(path)
    return found


def _lines(text: str) -> set[str]:
    return {line.strip() for line in text.split("\n")} - {""}
