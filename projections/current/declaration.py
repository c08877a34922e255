"""The `current` read model."""

from projections.current import rows
from projections.read_model import Plain, sql_file

READ_MODEL = Plain(
    name="current",
    version=2,
    bridges={1: sql_file("projections.current", "bridge_1")},
    tables=sql_file("projections.current"),
    apply=rows.apply,
    rows=rows.rows_of,
    differing=rows.differing,
)
