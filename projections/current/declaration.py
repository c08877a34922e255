"""The `current` read model."""

from projections.current import rows
from projections.read_model import Plain, sql_file

READ_MODEL = Plain(
    name="current", version=1, tables=sql_file("projections.current"), apply=rows.apply, differing=rows.differing
)
