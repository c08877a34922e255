"""A command that uses a folder's servers: prints their URLs, and leaves when its input ends."""

import json
import signal
import sys
from pathlib import Path

from memfold.datadir import DataDir
from memfold.embedded import embedded_servers

signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
with embedded_servers(DataDir(Path(sys.argv[1]))) as servers:
    print(json.dumps([servers.database_url, servers.redis_url]), flush=True)
    sys.stdin.read()
