"""Stores a backup of the sample, and its answers, for every later release to open.

Run it once for each release, from the repository's root: `python -m tests.operations.store_sample`.
The keys in it guard nothing but the sample.
"""

import json
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from memfold.datadir import DataDir
from memfold.embedded import embedded_servers
from tests.harness import Deployment
from tests.operations import sample

STORED = Path(__file__).parent / "stored"


def main():
    backup = STORED / f"{version('memfold')}.backup"
    with (
        tempfile.TemporaryDirectory() as scratch,
        embedded_servers(DataDir(Path(scratch, "servers"))) as servers,
        closing(Deployment(servers, Path(scratch), **sample.SETTINGS)) as deployment,
    ):
        deployment.start_worker()
        deployment.start_api()
        requests, api = sample.fill(deployment), deployment.client()
        expected = {"key": api.key, "requests": requests, "answers": sample.answers(api, requests)}
        deployment.cli("backup", backup, "--with-master-key", "--overwrite")
    backup.with_suffix(".json").write_text(json.dumps(expected, indent=1) + "\n")
    print(f"Stored {backup} and its answers.")


if __name__ == "__main__":
    main()
