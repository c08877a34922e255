"""Stored markdown as HTML that runs nothing, fetches nothing and hides nothing."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup

from api.dashboard.wording import visible
from events.errors import NotFound
from events.text.markdown import paging
from events.text.markdown.headings import body_start
from events.text.markdown.lines import text_start
from events.text.markdown.outline import Outline, Section

PAGE_BYTES = 64 * 2**10
OUTLINE_ENTRIES = 200
LINK_SCHEMES = ("http://", "https://", "mailto:")


class _Renderer(RendererHTML):
    def image(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        said = f"{tokens[idx].content} {tokens[idx].attrs['src']}"
        return f'<span class="unloaded">Image not loaded: {escape(said)}</span>'

    def definition(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """A link definition, which markdown would leave out and a model would still read."""
        said = "[{label}]: {url} {title}".format_map(tokens[idx].meta)
        return f"<p><code>{escape(said)}</code></p>"


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Anything else stays text. A relative link would lead into the dashboard."""
        return url.lower().startswith(LINK_SCHEMES)


MARKDOWN = _Markdown("js-default", {"html": False, "breaks": True, "inline_definitions": True}, renderer_cls=_Renderer)


def render(text: str, first_line: int = 1) -> Markup:
    """A heading's id is `L` and its line: one taken from its words could collide with the page's own."""
    tokens = MARKDOWN.parse(visible(text))
    for token in tokens:
        if token.type == "heading_open" and token.map:
            token.attrSet("id", f"L{first_line + token.map[0]}")
        if style := token.attrs.pop("style", None):  # a column's alignment: the policy allows no inline style
            token.attrSet("class", str(style).removeprefix("text-align:"))
        for child in token.children or ():
            if child.type == "link_open":
                child.attrSet("rel", "noopener noreferrer nofollow")
    # Once more, for the characters that were spelt as entities.
    return Markup(visible(MARKDOWN.renderer.render(tokens, MARKDOWN.options, {})))


@dataclass(frozen=True)
class Sheet:
    """One page of a file."""

    front_matter: str
    text: str
    html: Markup | None  # None for a file that is not markdown
    pages: int
    outline: list[tuple[Section, int]]  # each with its page


def sheet(content: bytes, page: int, *, is_markdown: bool) -> Sheet:
    outline = Outline.of(content)
    starts = _page_starts(content, outline)
    if page > len(starts):
        raise NotFound(f"The file has no page {page}.")
    start, end = starts[page - 1], [*starts, len(content)][page]
    first = text_start(content) if page == 1 else start
    if not is_markdown:
        return Sheet("", content[first:end].decode(), None, len(starts), [])
    body = min(max(start, body_start(content)), end)
    text = content[body:end].decode()
    return Sheet(
        content[first:body].decode(),
        text,
        render(text, content.count(b"\n", 0, body) + 1),
        len(starts),
        [(section, bisect_right(starts, section.start)) for section in _listed(outline)],
    )


def page_of(content: bytes, outline: Outline, offset: int) -> int:
    return bisect_right(_page_starts(content, outline), offset)


def _page_starts(content: bytes, outline: Outline) -> list[int]:
    """A page ends before a heading if there is one in its second half, and otherwise with a line."""
    starts = [0]
    while end := paging.page(content, starts[-1], PAGE_BYTES).next_offset:
        section = outline.at(end)
        starts.append(section.start if section and section.start > end - PAGE_BYTES // 2 else end)
    return starts


def _listed(outline: Outline) -> Sequence[Section]:
    """A long outline gives up its deepest levels first."""
    sections: Sequence[Section] = outline.sections
    for level in range(5, 1, -1):
        if len(sections) > OUTLINE_ENTRIES:
            sections = [section for section in sections if section.level <= level] or sections
    return sections[:OUTLINE_ENTRIES]
