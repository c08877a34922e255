"""The `history` read model."""

from projections.history import rows
from projections.read_model import Plain, sql_file

READ_MODEL = Plain(
    name="history",
    version=1,
    tables=sql_file("projections.history"),
    apply=rows.apply,
    rows=rows.rows_of,
    differing=rows.differing,
    follows_pruning=True,
)
