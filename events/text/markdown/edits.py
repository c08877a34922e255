"""The three edits of a file, each resolved to one splice."""

from codecs import BOM_UTF8
from dataclasses import dataclass

from events.errors import Invalid
from events.text.markdown.headings import body_start, heading_text, headings
from events.text.markdown.lines import next_line, text_start
from events.text.markdown.outline import Outline, Section, unmarked
from events.text.splice import Splice

_BLANK = b" \t\r\n"


@dataclass(frozen=True, slots=True)
class Edit:
    """`heading_offset` is where the edited section starts in the new content."""

    splice: Splice
    heading_offset: int | None
    section_created: bool


def append(content: bytes, text: bytes) -> Edit:
    return Edit(_put_lines(content, len(content), len(content), text), None, False)


def append_section(content: bytes, outline: Outline, selector: str, text: bytes, *, level: int, create: bool) -> Edit:
    """Add `text` after the section's last non-blank line, ahead of its subsections."""
    section = _target(outline, selector, create)
    if section is None:
        return _create_section(content, selector, text, level)
    end = _filled_end(content, section.body_start, outline.own_end(section))
    return _edit_section(content, section, _put_lines(content, end, end, text))


def replace_section(content: bytes, outline: Outline, selector: str, text: bytes, *, level: int, create: bool) -> Edit:
    """Replace the section's body, subsections included. Its trailing blank lines stay."""
    section = _target(outline, selector, create)
    if section is None:
        return _create_section(content, selector, text, level)
    end = _filled_end(content, section.body_start, section.end)
    return _edit_section(content, section, _put_lines(content, section.body_start, end, text))


def _target(outline: Outline, selector: str, create: bool) -> Section | None:
    if not selector.strip():
        raise Invalid("section must not be blank")
    return outline.find(selector) if create else outline.select(selector)


def _edit_section(content: bytes, section: Section, splice: Splice) -> Edit:
    if b"---" in splice.data or b"..." in splice.data:
        _refuse_front_matter(splice.apply(content), section.start)
    return Edit(splice, section.start, False)


def _create_section(content: bytes, selector: str, text: bytes, level: int) -> Edit:
    end = len(content)
    last_line = content[max(content.rfind(b"\n", 0, end - 1) + 1, text_start(content)) :]
    ending = _line_ending(content, end, text)
    gap = ending if last_line.strip(_BLANK) else b""
    lead = _missing_ending(content, end, ending) + gap
    body = _as_lines(text.removeprefix(BOM_UTF8), ending)
    splice = Splice(end, 0, lead + _heading_line(selector, level) + ending + body)
    edited, heading_offset = splice.apply(content), end + len(lead)
    _refuse_front_matter(edited, heading_offset)
    if not any(heading.start == heading_offset for heading in headings(edited)):
        raise Invalid(
            f"section {selector!r} cannot be created: the file ends in an unclosed code fence, "
            "which would hide the heading; append the closing fence first"
        )
    return Edit(splice, heading_offset, True)


def _refuse_front_matter(edited: bytes, heading_offset: int) -> None:
    if body_start(edited) > heading_offset:
        raise Invalid(
            "content would close the `---` on the file's first line, turning the section's heading into front matter"
        )


def _heading_line(selector: str, level: int) -> bytes:
    """A heading that `selector` finds again."""
    if not 1 <= level <= 6:
        raise Invalid("level must be from 1 to 6")
    marks, text = unmarked(selector)
    try:
        title = " ".join(filter(None, map(str.strip, text.splitlines()))).encode()
    except UnicodeEncodeError:
        raise Invalid("section is not valid Unicode: it holds a lone surrogate") from None
    rest = b" " + title
    # A title that ends like a closing `#` run survives behind a real one.
    closing = b"" if heading_text(rest).encode() == title else b" #"
    return b"#" * (marks or level) + rest + closing


def _filled_end(content: bytes, start: int, end: int) -> int:
    """Where the last non-blank line between `start` and `end` ends, or `start` if there is none."""
    filled = len(content[start:end].rstrip(_BLANK))
    return next_line(content, start + filled) if filled else start


def _put_lines(content: bytes, start: int, end: int, text: bytes) -> Splice:
    """Put `text`, as whole lines, in place of the lines from `start` to `end`."""
    if not text:
        return Splice(start, end - start, b"")
    ending = _line_ending(content, start, text)
    # A byte-order mark in mid-file would hide a heading on its line.
    lines = _as_lines(text.removeprefix(BOM_UTF8) if start else text, ending)
    return Splice(start, end - start, _missing_ending(content, start, ending) + lines)


def _line_ending(content: bytes, offset: int, text: bytes) -> bytes:
    """That of the last line to end before `offset`. The first text in a file sets its own."""
    newline = content.rfind(b"\n", 0, offset)
    sample, newline = (content, newline) if newline >= 0 else (text, text.find(b"\n"))
    return b"\r\n" if sample.endswith(b"\r\n", 0, newline + 1) else b"\n"


def _missing_ending(content: bytes, offset: int, ending: bytes) -> bytes:
    """What it takes for a new line to begin at `offset`."""
    if offset == text_start(content) or content.endswith(b"\n", 0, offset):
        return b""
    return b"\n" if content.endswith(b"\r", 0, offset) else ending


def _as_lines(text: bytes, ending: bytes) -> bytes:
    if text and not text.endswith(b"\n"):
        text += b"\n"
    return text.replace(b"\r\n", b"\n").replace(b"\n", ending)
