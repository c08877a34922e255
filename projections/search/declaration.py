"""The `search` read model."""

from projections.read_model import Embedded, sql_file
from projections.search import indexer

READ_MODEL = Embedded(
    name="search", version=1, tables=sql_file("projections.search"), apply=indexer.index, differing=indexer.differing
)
