"""`memfold` as a later release would be, behind the hook of tests/hooked.py.

`current` is two versions on, with a column from each. `search` is one on, with a column and a facet.
A rebuild of `search` waits for the file `rebuild-open` in the data folder, having made `rebuild-reached` there.
"""

import asyncio
import os
import sys
from dataclasses import replace
from pathlib import Path

COMMAND = [sys.executable, "-P", __file__]
SHOUTED = "ALTER TABLE files ADD shouted text NOT NULL DEFAULT '';"
LETTERS = "ALTER TABLE files ADD letters integer NOT NULL DEFAULT 0;"
WEIGHT = "ALTER TABLE passages ADD weight real NOT NULL DEFAULT 1;"


def main():
    from projections import registry
    from projections.current import rows
    from projections.search import indexer
    from tests import hooked

    folder, models = Path(os.environ["MEMFOLD_DATA_DIR"]), registry.read_models()
    current, search, rows_of, entry_of = models["current"], models["search"], rows._rows, indexer.entry_of

    def wider_rows(heads):
        by_table = rows_of(heads)
        for row in by_table["files"]:
            row.update(shouted=row["name"].upper(), letters=len(row["name"]))
        return by_table

    def richer_entry(head):
        entry = entry_of(head)
        return entry and replace(entry, facets={**entry.facets, "release": "next"})

    async def gated(db, schema, *arguments, **options):
        while schema != "search" and not (folder / "rebuild-open").exists():
            (folder / "rebuild-reached").touch()
            await asyncio.sleep(0.02)
        return await search.apply(db, schema, *arguments, **options)

    def raised(model, *steps, **changes):
        bridges = {**model.bridges, **dict(enumerate(steps, model.version))}
        tables = ";\n".join([model.tables, *steps])
        models[model.name] = replace(model, version=len(bridges) + 1, bridges=bridges, tables=tables, **changes)

    rows._rows, indexer.entry_of = wider_rows, richer_entry
    raised(current, SHOUTED, LETTERS)
    raised(search, WEIGHT, apply=gated)
    hooked.main()


if __name__ == "__main__":
    main()
