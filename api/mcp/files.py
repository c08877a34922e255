"""The tools for files. Each takes a memory file's name or a path."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from api.mcp.tool import (
    PAGE,
    ROWS,
    Days,
    Offset,
    Tool,
    after_days,
    continuation,
    fitting,
    in_partition,
    line,
    page_of_text,
)
from events.domain.access import Verb
from memfold_client import AsyncMemory, InvalidRequestError, NotFoundError
from memfold_client._drivers import Async
from memfold_client.file_results import FileWrite, GrepMatch, Section

GREP_MATCHES = 40
GREP_LEAD = 80  # characters kept before a match in a long line

DOCUMENT_ID = re.compile(r"[0-9a-f-]{36}")
OUTLINE_SIZE = re.compile(r"^(#.*) \(\d+ bytes\)$")  # a model may copy a whole row of the outline

Name = Annotated[str, Field(description="Such as notes.md or /team/plan.md.")]
Heading = Annotated[str, Field(description="A heading."), AfterValidator(lambda text: OUTLINE_SIZE.sub(r"\1", text))]


class FileTool(Tool):
    if_missing = "Call list_memory to see the files, or memory_file_history to see one's versions."


class Read(FileTool):
    """Read a file, or a document by its id, a page or a section at a time. If long, get the outline first."""

    tool_name = "read_memory_file"

    name: Name
    section: Heading = ""
    outline: bool = Field(False, description="Only list the headings.")
    offset: Offset = 0
    version: int = Field(0, ge=0, description="An older version to read.")

    async def run(self, memory: AsyncMemory) -> str:
        try:
            return await self._file(memory)
        except NotFoundError:
            if not DOCUMENT_ID.fullmatch(self.name) or self.version:
                raise
        # The route takes any id that the key may read, but a connection can be held to one user.
        if (await memory.documents.get(self.name)).entity_id != memory._scope.entity:
            raise NotFoundError("There is no such document.")
        if self.outline:
            text = self._outline((await memory.documents.read(self.name, outline=True)).sections)
        else:
            page = await memory.documents.read(
                self.name, section=self.section or None, offset=self.offset, max_bytes=PAGE
            )
            text = page.text + continuation(page.next_offset)
        return f"[document {self.name}]\n{text}"

    def _outline(self, sections: list[Section]) -> str:
        return page_of_text("\n".join(map(_outline_row, sections)) or "It has no headings.", self.offset)

    async def _file(self, memory: AsyncMemory) -> str:
        version = self.version or None
        if self.outline:
            file = await memory.files.read(self.name, version=version, outline=True)
            text = self._outline(file.sections)
        else:
            section = self.section or None
            file = await memory.files.read(
                self.name, version=version, section=section, offset=self.offset, max_bytes=PAGE
            )
            text = file.content + continuation(file.next_offset)
        return f"[{file.name}, version {file.version}{'' if file.is_current else ' (old)'}, {file.bytes} bytes]\n{text}"


def _outline_row(section: Section) -> str:
    return f"{'#' * section.level} {line(section.heading)} ({section.bytes} bytes)"


class Append(FileTool):
    """Add markdown to the end of a file, or of one section. A missing file or section is created."""

    tool_name = "append_to_memory_file"
    verb = Verb.WRITE

    name: Name
    text: str
    section: Heading = ""

    async def run(self, memory: AsyncMemory) -> str:
        if self.section:
            return _written(await memory.files.append_section(self.name, self.section, self.text, author=self._author))
        return _written(await memory.files.append(self.name, self.text, author=self._author))


class ReplaceSection(FileTool):
    """Replace everything under one heading of a file, subsections included. Read all of that section first."""

    tool_name = "replace_memory_section"
    verb = Verb.WRITE
    overwrites = True

    name: Name
    section: Heading
    text: str = Field(description="The new markdown, without the heading. Empty clears the section.")
    version: int = Field(ge=1, description="The file's version when you read it.")

    async def run(self, memory: AsyncMemory) -> str:
        write = await memory.files.replace_section(
            self.name,
            self.section,
            self.text,
            expected_version=self.version,
            create_if_missing=False,
            author=self._author,
        )
        return _written(write)


class Write(FileTool):
    """Write a whole file. To replace one, read all of it first: what others wrote since is kept."""

    tool_name = "write_memory_file"
    verb = Verb.WRITE
    overwrites = True

    name: Name
    text: str
    version: int = Field(0, ge=0, description="The file's version when you read it. Leave out for a new file.")
    expires_in_days: Days = Field(0, description="For a new scratch file.")

    async def run(self, memory: AsyncMemory) -> str:
        if not self.version:
            end = after_days(self.expires_in_days)
            made = await memory.files.write(self.name, self.text, create=True, author=self._author, expires_at=end)
            return _written(made) + (f" It expires at {end:%Y-%m-%d %H:%M} UTC." if end else "")
        if self.expires_in_days:
            raise InvalidRequestError("Only a new file takes expires_in_days. Nothing was written.")
        file = await memory.files.read(self.name, max_bytes=1)
        done = await memory.files.merge(file.file_id, self.text, base_version=self.version, author=self._author)
        merged = ", merged with what others wrote since" * done.merged
        outcome = "Nothing changed in" if done.unchanged else "Updated"
        return f"{outcome} {file.name}{merged}. It is at version {done.version}."


def _written(write: FileWrite[Async]) -> str:
    outcome = "Nothing changed in" if write.unchanged else "Created" if write.file_created else "Updated"
    section = f', {"new " * write.section_created}section "{line(write.section.heading)}"' if write.section else ""
    return f"{outcome} {write.name}{section}. It is at version {write.version}."


class Grep(Tool):
    """Find the lines of files that hold an exact text, such as an id. Case is ignored."""

    tool_name = "grep_memory_files"

    pattern: str
    regex: bool = False
    name: str = Field("", description="Search only this file.")
    cursor: str = ""

    async def run(self, memory: AsyncMemory) -> str:
        files = [self.name] if self.name else None
        found = await memory.files.grep(
            self.pattern,
            regex=self.regex,
            ignore_case=True,
            files=files,
            max_matches=GREP_MATCHES,
            paths=True,
            cursor=self.cursor,
        )
        rows = fitting(map(self._row, found.matches))
        if found.truncated_reason == "max_matches" or len(rows) < len(found.matches):
            rows.append("[There may be more: narrow the pattern, or give a name.]")
        elif found.truncated:
            rows.append(f"[Not all files were searched. To go on, repeat this with cursor={found.next_cursor}]")
        if skipped := found.unsearched:
            rows.append(f"[{skipped.name}:{skipped.line} is too long for this pattern, and was not searched.]")
        return "\n".join(rows) or f"No line matches in {found.files_scanned} file(s). Try search_memory."

    def _row(self, match: GrepMatch) -> str:
        start = match.text.lower().find(self.pattern.lower()) - GREP_LEAD
        text = f"…{match.text[start:]}" if start > GREP_LEAD else match.text
        section = f', section "{line(match.section, 100)}"' if match.section else ""
        return f"{match.name}:{match.line}{section}{in_partition(match.partition)}: {line(text)}"


class History(FileTool):
    """List a file's latest versions or, given a version, show what it changed."""

    tool_name = "memory_file_history"

    name: Name
    version: int = Field(0, ge=0)
    offset: Offset = 0

    async def run(self, memory: AsyncMemory) -> str:
        if self.version:
            change = await memory.files.diff(self.name, to_version=self.version, context=1)
            cut = "[The change is too large to show whole. Read the two versions.]\n" * change.truncated
            return page_of_text(cut + change.diff, self.offset)
        return "\n".join(
            f"version {one.version}, {one.updated_at:%Y-%m-%d %H:%M} UTC, {one.op}"
            f" by {line(one.author or one.principal, 100)}, {one.bytes} bytes"
            for one in await memory.files.versions(self.name, limit=ROWS)
        )


TOOLS = (Read, Append, ReplaceSection, Write, Grep, History)
