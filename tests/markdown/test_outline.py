from codecs import BOM_UTF8

import orjson
import pytest

from events.errors import AmbiguousSection, SectionNotFound
from events.text.markdown.outline import MAX_HEADINGS, Outline
from events.text.splice import Splice

FULL = 512 * 1024


def titles(text):
    return [section.heading for section in Outline.of(text.encode()).sections]


def outline_of(*headings):
    return Outline.of("".join(f"## {heading}\n" for heading in headings).encode())


def described(outline):
    return orjson.loads(orjson.dumps(outline.as_json()))


def test_the_example_file(acme):
    fields = ("heading", "level", "slug", "start_line", "end_line", "bytes")
    assert described(Outline.of(acme)) == [
        dict(zip(fields, row, strict=True))
        for row in [
            ("Acme memory", 1, "acme-memory", 1, 9, 122),
            ("Agreed terms", 2, "agreed-terms", 4, 6, 71),
            ("Exceptions", 2, "exceptions", 7, 8, 15),
            ("Notes", 2, "notes", 9, 9, 9),
        ]
    ]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("   # A\n#\tB\n#\n###### C", ["A", "B", "", "C"]),
        ("## A ##  \n## C#\n## B \\#\n## ##\n", ["A", "C#", "B \\#", ""]),
        ("#NoSpace\n####### Seven\n    # Code\n\t# Tab\nSetext\n===\n", []),
        ("> # Quoted\n- # Listed\n  # Still listed\n# A\n", ["A"]),
        ("- item\n\n  # Listed\n # A\n", ["A"]),
        ("- item\nlazy\n  # Listed\n", []),
        ("10. item\n   # A\n", ["A"]),
        ("-\n\n  # A\n", ["A"]),
        ("- item\n  ```\n  # Fenced\n# A\n", ["A"]),
        ("- ```\n  code\n  ```\n# A\n", ["A"]),
        ("# A\n~~~\n# comment\n~~~\n# B\n", ["A", "B"]),
        ("# A\n````\n```\n# comment\n```\n# comment\n````\n# B\n", ["A", "B"]),
        ("# A\n```\n~~~\n``` x\n# Never closed\n", ["A"]),
        ("``` inline ``` code\n# A\n", ["A"]),
        ("---\ndesc: a: b\n# note\n---\n# Real\n", ["Real"]),
        ("---\n```\n...\n# Real\n", ["Real"]),
        ("---\n---\n# Real\n", ["Real"]),
        ("---\n# Under a rule\n", ["Under a rule"]),
        ("\n---\n# A\n---\n", ["A"]),
        ("<details>\n## A\n</details>\n<!--\n# B\n-->\n", ["A", "B"]),
        ("# A\x00\u2028# B\x0c# C\r# D\n", ["A\x00\u2028# B\x0c# C\r# D"]),
    ],
)
def test_what_is_a_heading(text, expected, mark, ending):
    assert titles(mark + text.replace("\n", ending)) == expected


def test_a_byte_order_mark_is_in_no_section(acme):
    assert described(Outline.of(BOM_UTF8 + acme)) == described(Outline.of(acme))


@pytest.mark.parametrize(
    ("headings", "slugs"),
    [
        (["Q3 — Pricing & Terms!", "snake_case"], ["q3-pricing-terms", "snake-case"]),
        (["Über Größe", "今天 玩", "हिन्दी नोट"], ["über-größe", "今天-玩", "हिन्दी-नोट"]),
        (["⚠️ Warning", "1️⃣ First"], ["warning", "1-first"]),
        (["", "!!!", "Section"], ["section", "section-2", "section-3"]),
        (["Notes", "Notes", "notes"], ["notes", "notes-2", "notes-3"]),
        (["Notes 2", "Notes", "Notes"], ["notes-2", "notes", "notes-3"]),
        (["Notes", "Notes", "Notes 2"], ["notes", "notes-2", "notes-2-2"]),
    ],
)
def test_slugs(headings, slugs):
    assert [section.slug for section in outline_of(*headings).sections] == slugs


@pytest.mark.parametrize("selector", ["Agreed terms", "  AGREED \t terms ", "agreed-terms"])
def test_a_section_is_selected_by_heading_or_slug(acme, selector):
    section = Outline.of(acme).select(selector)
    assert acme[section.start : section.body_start] == b"## Agreed terms\n"
    assert acme[section.body_start : section.end].endswith(b"ISS-12)\n\n")


def test_heading_text_wins_over_a_slug():
    assert outline_of("a b", "a-b").select("a-b").slug == "a-b-2"


def test_a_slug_must_be_exact(acme):
    assert Outline.of(acme).find("Agreed-Terms") is None
    with pytest.raises(SectionNotFound, match="Agreed-Terms"):
        Outline.of(acme).select("Agreed-Terms")


def test_a_repeated_heading_is_ambiguous_but_its_slug_is_not():
    outline = outline_of("Notes", "Notes", "notes")
    with pytest.raises(AmbiguousSection) as refusal:
        outline.find("notes")
    assert refusal.value.context["candidates"] == [
        {"heading": "Notes", "slug": "notes", "start_line": 1},
        {"heading": "Notes", "slug": "notes-2", "start_line": 2},
        {"heading": "notes", "slug": "notes-3", "start_line": 3},
    ]
    assert outline.select("notes-2").start_line == 2


def test_the_innermost_section_and_its_path():
    content = b"intro\n# A\n### B\nb\n## C\n#### D\nd\n# E\n"
    outline = Outline.of(content)
    assert outline.at(5) is outline.at(len(content)) is outline.at_line(1) is outline.at_line(9) is None
    assert outline.at(content.index(b"b\n")) == outline.at_line(4) == outline.select("B")
    paths = [outline.path(section) for section in outline.sections]
    assert paths == [["A"], ["A", "B"], ["A", "C"], ["A", "C", "D"], ["E"]]


@pytest.mark.parametrize("before", [b"\n## Exceptions", b"## Notes", b""])
def test_a_plain_append_needs_no_scan(acme, monkeypatch, before):
    splice = Splice(acme.rindex(before), 0, b"- one #tag\n  two\n")
    edited = splice.apply(acme)
    outline, expected = Outline.of(acme), Outline.of(edited)
    monkeypatch.delattr(Outline, "of")
    assert outline.after(acme, splice, edited).sections == expected.sections


def test_more_headings_than_the_limit_still_get_their_slugs():
    sections = Outline.of(b"# a\n" * 4 * MAX_HEADINGS).sections
    assert (len(sections), sections[-1].slug) == (40_000, "a-40000")


@pytest.mark.parametrize("unit", [">", "`", "- ", "1. ", "> - ", " ", "#", "`` ", "\t"])
def test_a_full_file_of_one_marker(unit):
    assert titles(unit * (FULL // len(unit)) + "x`\n # A\n") == ["A"]


def test_headings_stay_text_in_the_outline_s_json():
    outline = Outline.of('# 100% "%d" \\ 成语\n## %s\n'.encode())
    assert described(outline) == [section.describe() for section in outline.sections]
