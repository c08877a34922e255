"""The view of every kind of stream. To add one, give it a module here and a place in `ALL`."""

from typing import Any

from events.domain.model import Kind
from projections.kinds import files, memories, messages, procedures
from projections.kinds.view import ReviewedView, View

ALL: tuple[View[Any], ...] = (files.Files(), memories.Memories(), messages.MessageBatches(), procedures.Procedures())

VIEWS = {kind: view for view in ALL for kind in view.kinds}
REVIEWED = tuple(view for view in ALL if isinstance(view, ReviewedView))
SEARCHED_KINDS: tuple[Kind, ...] = tuple(kind for view in ALL for kind in view.searched)
BROWSED = {view.table: view.kinds for view in ALL if view.browsed}
BROWSED_KINDS = tuple(kind for kinds in BROWSED.values() for kind in kinds)
