"""Stored markdown as HTML that runs nothing, fetches nothing and hides nothing."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape, unescape
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import unquote

import regex
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup

from api.dashboard.wording import visible
from events.domain.files.blame import split_lines
from events.errors import NotFound
from events.text.markdown import paging
from events.text.markdown.headings import body_start
from events.text.markdown.lines import text_start
from events.text.markdown.outline import Outline, Section

PAGE_BYTES = 64 * 2**10
LINK_SCHEMES = ("http://", "https://", "mailto:")
MARKED_BLOCKS = ("paragraph_open", "heading_open", "tr_open", "fence", "code_block")
WORDS = regex.compile(r"[^\W_]+")
TAGS = regex.compile(r"<[^>]*>")
FENCE = regex.compile(rb"^ {0,3}(`{3,}+(?=[^`\n]*$)|~{3,}+)(.*)$", regex.MULTILINE)


class Passage(NamedTuple):
    """Some lines of a file, counted from 1, both ends included."""

    first: int
    last: int


class _Renderer(RendererHTML):
    def image(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        said = f"{tokens[idx].content} {tokens[idx].attrs['src']}"
        return f'<span class="unloaded">Image not loaded: {escape(said)}</span>'

    def fence(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        info = f'<span class="info">{escape(tokens[idx].info)}</span>\n' if tokens[idx].info.strip() else ""
        return f"<pre{self.renderAttrs(tokens[idx])}>{info}<code>{escape(tokens[idx].content)}</code></pre>\n"

    def link_close(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        opening = next(token for token in reversed(tokens[:idx]) if token.type == "link_open")
        behind = f"{unquote(str(opening.attrs['href']))} {opening.attrs.get('title', '')}".strip()
        return "</a>" if opening.markup == "autolink" else f'</a> <span class="address">{escape(behind)}</span>'

    def definition(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """A link definition, which markdown would leave out and a model would still read."""
        said = "[{label}]: {url} {title}".format_map(tokens[idx].meta)
        return f"<p><code>{escape(said)}</code></p>"


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Anything else stays text. A relative link would lead into the dashboard."""
        return url.lower().startswith(LINK_SCHEMES)


MARKDOWN = _Markdown("js-default", {"html": False, "breaks": True, "inline_definitions": True}, renderer_cls=_Renderer)


def render(text: str, first_line: int = 1, found: Passage | None = None) -> Markup:
    """A block that would lose a word, as a table does with a surplus cell, is shown as it is stored."""
    text = visible(text)
    tokens, lines = MARKDOWN.parse(text), text.split("\n")
    for token in tokens:
        _dress(token, first_line)
    if found:
        _mark(tokens, Passage(found.first - first_line, found.last - first_line))
    starts = [index for index, token in enumerate(tokens) if token.level == 0 and token.nesting >= 0]
    pieces = []
    for block in (tokens[start:end] for start, end in pairwise([*starts, len(tokens)])):
        html = MARKDOWN.renderer.render(block, MARKDOWN.options, {})
        source = "\n".join(lines[slice(*block[0].map or (0, 0))])
        if _hides(block, html, source):
            marks = {name for token in block for name, value in token.attrs.items() if value == "found"}
            attributes = "".join(f' {name}="found"' for name in sorted(marks))
            html = f"<pre{attributes}>{escape(source)}</pre>\n"
        pieces.append(html)
    # Once more, for the characters that were spelt as entities.
    return Markup(visible("".join(pieces)))


def _dress(token: Token, first_line: int) -> None:
    """A heading's id is `L` and its line: one taken from its words could collide with the page's own."""
    if token.type == "heading_open" and token.map:
        token.attrSet("id", f"L{first_line + token.map[0]}")
    if token.type == "list_item_open" and token.info:  # its own number, which a browser would replace
        token.attrSet("value", token.info)
    if style := token.attrs.pop("style", None):  # a column's alignment: the policy allows no inline style
        token.attrSet("class", str(style).removeprefix("text-align:"))
    for child in token.children or ():
        if child.type == "link_open":
            child.attrSet("rel", "noopener noreferrer nofollow")


def _mark(tokens: Sequence[Token], lines: Passage) -> None:
    """Mark the smallest blocks that these lines, counted from 0, run through. A link leads to the first."""
    within = [token for token in tokens if token.map and token.map[0] <= lines.last and token.map[1] > lines.first]
    marked = []
    for token, following in zip(within, [*within[1:], None], strict=True):
        is_tight_item = token.type == "list_item_open" and following is not None and following.hidden
        if is_tight_item or (token.type in MARKED_BLOCKS and not token.hidden):
            token.attrSet("class", "found")
            marked.append(token)
    for token in marked[:1]:
        token.attrSet("id", "found")


def _hides(block: Sequence[Token], html: str, source: str) -> bool:
    if block[0].type == "table_open" and "\\|" in source:  # in code, the backslash is text
        return True
    numbers = (token.info for token in block if token.type == "list_item_open")
    shown = unescape(TAGS.sub("", html)) + " ".join(numbers)
    return any(word not in shown for word in set(WORDS.findall(unescape(source))))


@dataclass(frozen=True)
class Sheet:
    """One page of a file."""

    front_matter: Markup
    html: Markup
    pages: int
    outline: list[tuple[Section, int]]  # each with its page


def sheet(content: bytes, page: int, *, is_markdown: bool, found: Passage | None = None) -> Sheet:
    outline = Outline.of(content)
    starts = _page_starts(content, outline)
    if page > len(starts):
        raise NotFound(f"The file has no page {page}.")
    start, end = starts[page - 1], [*starts, len(content)][page]
    first = text_start(content) if page == 1 else start
    if not is_markdown:
        return Sheet(Markup(), _plain(content, first, end, found), len(starts), [])
    body = min(max(start, body_start(content)), end)
    fence = _open_fence(content, body)
    return Sheet(
        _plain(content, first, body, found),
        render((fence + content[body:end]).decode(), content.count(b"\n", 0, body) + (not fence), found),
        len(starts),
        [(section, bisect_right(starts, section.start)) for section in outline.sections],
    )


def _plain(content: bytes, start: int, end: int, found: Passage | None) -> Markup:
    lines = [visible(line.decode()) for line in split_lines(content[start:end])]
    offset = content.count(b"\n", 0, start) + 1
    first, after = (max(found.first - offset, 0), max(found.last - offset + 1, 0)) if found else (0, 0)
    marked = Markup('<mark id="found">{}</mark>').format("".join(lines[first:after])) if lines[first:after] else ""
    return Markup().join(["".join(lines[:first]), marked, "".join(lines[after:])])


def _open_fence(content: bytes, offset: int) -> bytes:
    """The line that opens the fence which a page starts inside, if it does."""
    opening = b""
    for marks, rest in FENCE.findall(content, body_start(content), offset):
        if not opening:
            opening = marks
        elif marks.startswith(opening) and not rest.strip():
            opening = b""
    return opening + b"\n" if opening else b""


def page_of(content: bytes, outline: Outline, offset: int) -> int:
    return bisect_right(_page_starts(content, outline), offset)


def _page_starts(content: bytes, outline: Outline) -> list[int]:
    """A page ends before a heading if there is one in its second half, and otherwise with a line."""
    starts = [0]
    while end := paging.page(content, starts[-1], PAGE_BYTES).next_offset:
        section = outline.at(end)
        starts.append(section.start if section and section.start > end - PAGE_BYTES // 2 else end)
    return starts
