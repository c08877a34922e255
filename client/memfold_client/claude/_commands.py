"""The six commands, for both drivers. Their results and errors are worded as Anthropic documents them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import Any, Generic, TypeVar
from urllib.parse import unquote

from anthropic.tools import ToolError
from anthropic.types import beta

from memfold_client._drivers import Mode, Steps, collected, operation
from memfold_client.claude import _text
from memfold_client.errors import (
    ConflictError,
    ForbiddenError,
    InvalidRequestError,
    NotFoundError,
    VersionConflictError,
)
from memfold_client.paths import PathInfo, Paths

T = TypeVar("T")

ROOT = "/memories"


class Commands(Generic[Mode]):
    """A directory exists while a file is beneath it. The root always does."""

    def __init__(self, paths: Paths[Mode]) -> None:
        self._paths: Paths[Mode] = paths
        self._driver: Mode = paths._driver

    @operation
    def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> Steps[str]:
        path = _path(command, "path")
        with _refusals_for_the_model():
            if path != ROOT and (text := (yield from self._text_at(path))) is not None:
                return _text.file_view(path, text, command.view_range)
            files = yield from self._beneath(path)
        if not files and path != ROOT:
            raise ToolError(f"The path {path} does not exist. Please provide a valid path.")
        return _text.directory_view(path, files)

    @operation
    def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> Steps[str]:
        path, text = _path(command, "path"), _field(command, "file_text", str)
        with _refusals_for_the_model(), suppress(VersionConflictError):
            if (yield from self._has_room(path)):
                written = yield from Paths.write.steps(self._paths, path, text, create=True)
                if written.created:
                    return f"File created successfully at: {path}"
        raise ToolError(f"Error: File {path} already exists")

    @operation
    def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> Steps[str]:
        path, old = _path(command, "path"), _field(command, "old_str", str)
        new = "" if command.new_str is None else _field(command, "new_str", str)
        snippet = ""

        def replace(text: str) -> str:
            nonlocal snippet
            edited, snippet = _text.replace(path, text, old, new)
            return edited

        yield from self._edit(path, replace, f"Error: The path {path} does not exist. Please provide a valid path.")
        return f"The memory file has been edited.\n{snippet}"

    @operation
    def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> Steps[str]:
        path, line = _path(command, "path"), _field(command, "insert_line", int)
        addition = _field(command, "insert_text", str)
        yield from self._edit(path, lambda text: _text.insert(text, line, addition), _missing(path))
        return f"The file {path} has been edited."

    @operation
    def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> Steps[str]:
        path = _below_root(_path(command, "path"), "deleted")
        with _refusals_for_the_model():
            try:
                yield from Paths.delete.steps(self._paths, path)
            except NotFoundError:
                if not (yield from Paths.delete_prefix.steps(self._paths, f"{path}/")):
                    raise ToolError(_missing(path)) from None
        return f"Successfully deleted {path}"

    @operation
    def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> Steps[str]:
        origin, target = _below_root(_path(command, "old_path"), "renamed"), _path(command, "new_path")
        if target.startswith(f"{origin}/"):
            raise ToolError(f"Error: {origin} cannot be moved into itself")
        with _refusals_for_the_model(), suppress(ConflictError):
            if (yield from self._has_room(target)) and (yield from self._text_at(target)) is None:
                try:
                    yield from Paths.move.steps(self._paths, origin, target)
                except NotFoundError:
                    raise ToolError(_missing(origin)) from None
                return f"Successfully renamed {origin} to {target}"
        raise ToolError(f"Error: The destination {target} already exists")

    @operation
    def clear_all_memory(self) -> Steps[str]:
        """Delete every file under /memories. The model has no such command."""
        yield from Paths.delete_prefix.steps(self._paths, f"{ROOT}/")
        return "All memory cleared"

    def _text_at(self, path: str) -> Steps[str | None]:
        try:
            return (yield from Paths.read.steps(self._paths, path)).text
        except NotFoundError:
            return None

    def _beneath(self, directory: str) -> Steps[list[PathInfo]]:
        return collected(Paths.list.steps(self._paths, f"{directory}/"))

    def _has_room(self, path: str) -> Steps[bool]:
        """Whether no directory is there. The server would let a path be a file and a directory; the model's may not."""
        for parent in map(str, PurePosixPath(path).parents[:-2]):
            if (yield from self._text_at(parent)) is not None:
                raise ToolError(f"Error: {parent} is a file, so nothing can be put beneath it")
        return path != ROOT and not (yield from self._beneath(path))

    def _edit(self, path: str, change: Callable[[str], str], if_missing: str) -> Steps[None]:
        with _refusals_for_the_model():
            try:
                yield from Paths.edit.steps(self._paths, path, change)
            except NotFoundError:
                raise ToolError(if_missing) from None
            except VersionConflictError:
                raise ToolError(f"Error: Others keep changing {path}, so nothing was written. Try again.") from None


@contextmanager
def _refusals_for_the_model() -> Iterator[None]:
    """A bad key or an outage stays what it is, so that the tool runner logs it for the program's owner."""
    try:
        yield
    except (InvalidRequestError, ForbiddenError) as error:
        raise ToolError(f"Error: {error.message}") from error


def _missing(path: str) -> str:
    return f"Error: The path {path} does not exist"


def _field(command: Any, name: str, kind: type[T]) -> T:
    """The SDK passes the model's input on unchecked."""
    value = getattr(command, name, None)
    if type(value) is not kind:
        raise ToolError(f"Error: `{command.command}` needs `{name}`, as {'an integer' if kind is int else 'a string'}")
    return value


def _path(command: Any, name: str) -> str:
    given = _field(command, name, str)
    path = "/" + "/".join(filter(None, given.split("/")))
    if not given.startswith("/") or not f"{path}/".startswith(f"{ROOT}/"):
        raise ToolError(f"Error: The path {given} is outside {ROOT}. Use a path that starts with {ROOT}/")
    decoded = path
    while decoded != (decoded := unquote(decoded)):
        pass
    if "\\" in decoded or {".", ".."} & set(decoded.split("/")):
        raise ToolError(f"Error: The path {given} has a backslash or a '.' or '..' part. Use a plain path in {ROOT}")
    return path


def _below_root(path: str, done: str) -> str:
    if path == ROOT:
        raise ToolError(f"Error: {ROOT} itself cannot be {done}")
    return path
