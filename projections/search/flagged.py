"""Whether a hit is on a flagged passage of a file."""

from events.domain.files.flags import flag_on
from events.domain.files.model import File
from projections.search.finder import Found


def flag_of(found: Found) -> str | None:
    """It is worked out from the file as it is now, so it never waits for a worker."""
    state = found.head.state
    return flag_on(state, found.start, found.start + len(found.hit.text.encode())) if isinstance(state, File) else None
