"""Which paths take part. The same rule holds for the folder's files and the server's."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from pathspec import GitIgnoreSpec

from memfold_client.errors import InvalidRequestError

OWN_FOLDER = ".memfold-sync"
IGNORE_FILE = ".memfoldignore"
# What editors leave beside a file while they save it, and what nobody means to share.
IGNORED = ("*~", "*.swp", "*.tmp", "*.tmp.*", "*.crswap", "*___jb_*___", r"\#*#", "4913", "node_modules/")


class Selection:
    def __init__(self, hidden: Sequence[str], ignore: Sequence[str]) -> None:
        self._hidden = [name.removeprefix("./").rstrip("/") for name in hidden]
        try:
            self._ignored = GitIgnoreSpec.from_lines([*IGNORED, *ignore])
        except ValueError as error:
            raise InvalidRequestError(f"An ignore pattern cannot be read. {error}") from None

    def takes(self, path: str) -> bool:
        *folders, _ = path.split("/")[1:]
        return all(self.enters("/" + "/".join(folders[:n])) for n in range(1, len(folders) + 1)) and self.lists(path)

    def enters(self, folder: str) -> bool:
        """Given that the folder above it takes part."""
        return self._shows(folder) and not self._ignored.match_file(f"{folder[1:]}/")

    def lists(self, file: str) -> bool:
        """Given that its folder takes part."""
        return self._shows(file) and not self._ignored.match_file(file[1:])

    def _shows(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        if name.casefold() == OWN_FOLDER:
            return False
        return not name.startswith(".") or any(fnmatchcase(name, pattern) for pattern in self._hidden)
