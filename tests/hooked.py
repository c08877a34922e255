"""`memfold` with the real embedder behind a hook, for staging faults and counting what is embedded.

A passage holding POISON makes it fail. One holding GATE waits until the file `gate-open` is in the
data folder, having made `gate-reached` there. Every passage is recorded in `embedded.jsonl` there.
"""

import json
import os
import sys
import time
from pathlib import Path

COMMAND = [sys.executable, "-P", __file__]
POISON, GATE = "poison-pill", "hold-here"


def embedded(folder):
    record = folder / "embedded.jsonl"
    return [json.loads(line) for line in record.read_text().splitlines()] if record.exists() else []


def main():
    from memfold import cli
    from projections.search.embedding import Embedder

    folder, embed = Path(os.environ["MEMFOLD_DATA_DIR"]), Embedder.embed_passages

    def hooked(self, texts):
        if any(POISON in text for text in texts):
            raise RuntimeError("staged")
        if any(GATE in text for text in texts):
            (folder / "gate-reached").touch()
            while not (folder / "gate-open").exists():
                time.sleep(0.02)
        with (folder / "embedded.jsonl").open("a") as record:
            record.write("".join(json.dumps(text) + "\n" for text in texts))
        return embed(self, texts)

    Embedder.embed_passages = hooked
    cli.main()


if __name__ == "__main__":
    main()
