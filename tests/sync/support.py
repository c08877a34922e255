from contextlib import closing

from memfold_client.sync.folder import Folder
from memfold_client.sync.record import Record
from memfold_client.sync.report import Report
from memfold_client.sync.rounds import Sync
from memfold_client.sync.selection import OWN_FOLDER


class Side:
    """A folder, and the person who works in it."""

    def __init__(self, memory, root):
        self.memory, self.root = memory, root
        root.mkdir()

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(text if isinstance(text, bytes) else text.encode())

    def rename(self, path, target):
        (self.root / target).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).rename(self.root / target)

    def remove(self, path):
        (self.root / path).unlink()

    @property
    def texts(self):
        files = [file for file in self.root.rglob("*") if file.is_file() and OWN_FOLDER not in file.parts]
        return {str(file.relative_to(self.root)): file.read_bytes().decode() for file in files}

    def sync(self, hidden=(), ignore=(), **options):
        folder, report = Folder(self.root, hidden, ignore), Report()
        with closing(Record(folder.own, "ann", create=True)) as record:
            Sync(self.memory, folder, record, report, settle_seconds=0, **options).once()
        return report


def stored(memory):
    return {file.path[1:]: memory.paths.read(file.path).text for file in memory.paths.list()}
