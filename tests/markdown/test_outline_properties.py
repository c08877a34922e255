"""The outline against a CommonMark parser, and its shortcut against a full scan."""

import re

import orjson
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from events.text.markdown.outline import Outline
from events.text.splice import Splice

seeded = settings(max_examples=600, derandomize=True, deadline=None, database=None)

# Unlike in CommonMark, HTML hides no heading.
PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": 100})

PREFIXES = [" ", "  ", "   ", "\t", "> ", ">", "- ", "* ", "-", "-   ", "-\t", "1. ", "2) ", "10. "]
BODIES = [
    *["", "", "text", "text", "é\x00", "===", "---", "...", "***", "- - -", "<div>", "<!--", "-->"],
    *["# A", "## B ##", "### A", " # C", "  ## D", "   # E", "#", "#x", "####### F", "#\tG #x"],
    *["```", "````", "```py", "``` `", "~~~", "~~~ `", "  ```"],
]
line = st.builds(
    lambda prefixes, body: "".join(prefixes) + body,
    st.one_of(st.just([]), st.lists(st.sampled_from(PREFIXES), max_size=3)),
    st.sampled_from(BODIES),
)
lines = st.lists(line, min_size=4, max_size=16)


def by_commonmark(source):
    """(heading, level, line) of each top-level `#` heading, with any front matter blanked."""
    front_matter = re.match(r"---[ \t]*\n(.*\n)*?(---|\.\.\.)[ \t]*$", source, re.MULTILINE)
    if front_matter:
        source = "\n" * front_matter[0].count("\n") + source[front_matter.end() :]
    tokens = PARSER.parse(source)
    return [
        (tokens[index + 1].content, len(token.markup), token.map[0] + 1)
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.markup.startswith("#")
    ]


@seeded
@given(lines, st.sampled_from(["", "---\n"]), st.sampled_from(["", "\ufeff"]), st.sampled_from(["\n", "\r\n"]))
def test_headings_are_those_of_commonmark(lines, opening, mark, ending):
    source = opening + "\n".join(lines)
    sections = Outline.of((mark + source.replace("\n", ending)).encode()).sections
    assert [(s.heading, s.level, s.start_line) for s in sections] == by_commonmark(source)


@seeded
@given(lines)
def test_a_section_runs_to_the_next_heading_of_its_level_or_above(lines):
    content = "\n".join(lines).encode()
    rows = content.splitlines(keepends=True)
    sections = Outline.of(content).sections
    for index, section in enumerate(sections):
        stops = [later.start_line - 1 for later in sections[index + 1 :] if later.level <= section.level]
        assert section.end_line == min(stops, default=len(rows))
        assert content[section.start : section.body_start] == rows[section.start_line - 1]
        assert content[section.start : section.end] == b"".join(rows[section.start_line - 1 : section.end_line])


@seeded
@given(lines, st.sampled_from(["", "\ufeff", "---\n"]), st.lists(line, max_size=2), st.booleans())
def test_after_equals_a_full_scan(lines, opening, added, ended):
    old = (opening + "\n".join(lines)).encode()
    outline = Outline.of(old)
    data = ("\n".join(added) + "\n" * ended).encode()
    line_edges = [edge for found in re.finditer(b"\n", old) for edge in found.span()]
    edges = sorted({0, *line_edges, len(old)})
    for index, start in enumerate(edges):
        for end in edges[index : index + 3]:
            splice = Splice(start, end - start, data)
            new = splice.apply(old)
            moved, parsed = outline.after(old, splice, new), Outline.of(new)
            assert moved.sections == parsed.sections
            assert orjson.loads(orjson.dumps(moved.as_json())) == [section.describe() for section in parsed.sections]
