"""A program's log or stack trace, pasted into a note or a message."""

import re
from collections.abc import Iterator, Sequence

from events.text.blobs import OMISSION

_FEWEST_LINES = 4
_WIDEST_GAP = 3
_LINE_OPENING = 300  # characters that tell what kind of line it is
_EXCERPT = 300  # characters; it leaves room in one statement for the words that came with the log
_EXCERPT_LINE = 160

_LEVEL = r"(?:TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERR(?:OR)?|SEVERE|CRIT(?:ICAL)?|FATAL|LOG)\b"
_TIMED = re.compile(
    r"""(?:[\w.-]+\ +\|\ +)? \[? (?:
        (?:\d{4}[-/]\d\d[-/]\d\d[T\ ] | \d\d[-/.]\d\d(?:[-/.]\d{2,4})?,?\ | (?:\w{3}\ )?[A-Z][a-z]{2}\ +\d\d?\ )?
        \d\d:\d\d:\d\d
      | \d{10}(?:\d{3}|\.\d+)\b
    )""",
    re.VERBOSE,
)
_MACHINE_WORDS = re.compile(rf"\b{_LEVEL}|(?i:\[{_LEVEL}\])|\w\[\d+\]:|\b(?:GET|POST|PUT|DELETE) /|\w=\S+ \w+=")
_MACHINE_LINE = re.compile(
    rf"""(?:[\w.-]+\ +\|\ +)? (?: \[?{_LEVEL} | (?i:\[{_LEVEL}\]) | npm\ (?:ERR!|WARN|error|warn) | \[\ *\d+\.\d{{6}}\]
      | [IWEF]\d{{4}}\ \d\d:\d\d | \S+\ \S+\ \S+\ \[\d\d/\w{{3}}/\d{{4}}:
      | \{{.*"(?:level|severity|lvl)":  | (?:time|ts|level)=\S+\ \w+=
      | Traceback\ \(most | File\ ".*",\ line\ \d | at\ \S.*(?::\d+|Source|Method)\)?$ | Caused\ by: | Exception\ in\b
      | [\w.$]*(?:Error|Exception)(?::|$) | panic: | goroutine\ \d+\ \[ | \S+\.\w+:\d+(?::|\ \+0x) | \#\d+\ +(?:0x|/)
    )""",
    re.VERBOSE,
)
_TROUBLE = re.compile(r"err(?:or|!)|exception|fatal|panic|critical|severe|fail", re.IGNORECASE)
_PROSE = re.compile(r"(?:\b[^\W\d]+[,']? ){3}|^#+ |^```|^~~~|[^\x00-\x7f]{4}")
_VARIABLE = re.compile(r"\b\w*\d\w*")


def is_log(text: str) -> bool:
    """Whether most of the text is a program's output."""
    lines = [line.removesuffix(OMISSION) for line in text.split("\n")]
    logged = [lines[number] for run in _runs(lines) for number in run]
    if len(logged) < 2 or not _are_a_log(logged):
        return False
    return 2 * sum(map(len, logged)) > sum(len(line) for line in lines if line[:1].strip())


def with_logs_cut(text: str, longest: int) -> str:
    """`text` with a paragraph of its most telling lines in the place of each log of more characters than `longest`."""
    lines = text.split("\n")
    kept: list[str] = []
    done = 0
    for marked in _runs(lines):
        start, end = marked[0], marked[-1] + 1
        entries = [lines[number].strip() for number in marked]
        if len(marked) >= _FEWEST_LINES and len("\n".join(lines[start:end])) > longest and _are_a_log(entries):
            kept += [*lines[done:start], "", _excerpt(entries), ""]
            done = end
    return "\n".join(kept + lines[done:])


def _by_machine(line: str) -> bool:
    line = line.strip()[:_LINE_OPENING]
    return bool(_MACHINE_LINE.match(line) or (_TIMED.match(line) and _MACHINE_WORDS.search(line)))


def _runs(lines: Sequence[str]) -> Iterator[list[int]]:
    """The numbers of lines that may be a log's, in groups that none of the writer's own words part."""
    run: list[int] = []
    gap = 0
    for number, line in enumerate(lines):
        if _TIMED.match(line.lstrip()[:_LINE_OPENING]) or _by_machine(line):
            run.append(number)
            gap = 0
        elif run and not line.startswith(("  ", "\t")):
            gap += 1
            if gap > _WIDEST_GAP or _PROSE.search(line[:_LINE_OPENING]):
                yield run
                run = []
    if run:
        yield run


def _are_a_log(entries: Sequence[str]) -> bool:
    """A diary and a transcript have times too, but say something new in each line."""
    return 2 * sum(map(_by_machine, entries)) >= len(entries) or 4 * len(set(map(_shape, entries))) <= len(entries)


def _shape(entry: str) -> str:
    return _VARIABLE.sub("0", entry[:_LINE_OPENING])


def _excerpt(entries: Sequence[str]) -> str:
    """One line of each shape while there is room, in the log's order. Errors are chosen first, the rarest first."""
    by_shape: dict[str, list[int]] = {}
    for number, entry in enumerate(entries):
        by_shape.setdefault(_shape(entry), []).append(number)
    chosen, room = {}, _EXCERPT
    for shape in sorted(by_shape, key=lambda shape: (not _TROUBLE.search(shape), len(by_shape[shape]))):
        line = entries[by_shape[shape][0]]
        if len(line) > _EXCERPT_LINE:
            line = line[:_EXCERPT_LINE].rsplit(" ", 1)[0]
        if len(line) < room:
            chosen[by_shape[shape][0]] = line
            room -= len(line) + 1
    return "\n".join(line for _, line in sorted(chosen.items())) + " " + OMISSION
