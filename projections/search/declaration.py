"""The `search` read model."""

from projections.read_model import Embedded, sql_file
from projections.search import indexer

READ_MODEL = Embedded(
    name="search",
    version=2,
    bridges={1: sql_file("projections.search", "bridge_1")},
    tables=sql_file("projections.search"),
    apply=indexer.index,
    differing=indexer.differing,
)
