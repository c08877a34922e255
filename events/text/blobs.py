"""Encoded data inside text: data URIs, base64, hex dumps and vectors. Nobody recalls or searches by its words."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import groupby

OMISSION = "[...]"

_SHORTEST = 200  # characters; a hash, a key's id or a signature is shorter, and may be looked for
_SURELY_DATA = 1000
_LONGEST_LINK = 2048
_STRIDE = 2048  # characters that are searched at a time
_DIGEST_LENGTHS = (40, 56, 64, 96, 128)

_DATA_URI = re.compile(
    r"""(?P<image> !\[[^\s\]]{0,100}+\]\( )?  # an image goes whole unless it has a caption
        \bdata:[\w.+-]{1,40}+/[\w.+-]{1,80}+(?:;[\w=.-]{1,40}+){0,3}+,
        (?:[A-Za-z0-9+/]{40,}+\r?\n(?=[A-Za-z0-9+/]{40}|[A-Za-z0-9+/]*+[=)"]))*+ [^\s)"<>]*+
        (?(image)\)?)""",
    re.VERBOSE,
)
_RUN = re.compile(rf"(?<![\w+/.%-])[\w+/.%-]{{{_SHORTEST},}}+=*+", re.ASCII)
_WRAPPED = re.compile(
    r"""(?<![A-Za-z0-9+/]) (?:[A-Za-z0-9+/]{40,}+\r?\n[ \t]*+){3,}+
        (?:[A-Za-z0-9+/]++=++ | (?:[A-Za-z0-9+/]{4}){3,}+(?![^\r\n"')]))?""",
    re.VERBOSE,
)
_DUMP = re.compile(
    r"(?:^[ \t]*+(?:0x)?[0-9a-f]{4,16}+:?(?:(?: {1,2}[0-9a-f]{2}){8}|(?: [0-9a-f]{4}){8})\b.*+\n?){4,}+"
    r"(?:^[ \t]*+(?:0x)?[0-9a-f]{4,16}+:?(?: {1,2}[0-9a-f]{2,4}\b.*+|$))?",
    re.MULTILINE | re.IGNORECASE,
)
_BYTES = re.compile(r"(?<!\w)(?:(?:0x|\\x)?[0-9a-f]{2}(?:[\s,:]++|(?=\\x)|$)){64,}+", re.IGNORECASE)
_VECTOR = re.compile(r"(?<![\w.-])(?:-?\d\.\d{4,}+(?:e-\d+)?(?:,\s*+)?){64,}+")
_LINK = re.compile(r"https?://\S*+")
_HEX = re.compile(r"[0-9a-fA-F]+")
_TURN = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])")


def blob_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each blob, in order. They do not overlap."""
    merged: list[tuple[int, int]] = []
    for start, end in sorted(_found(text)) if len(text) >= _SHORTEST else ():
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def without_blobs(text: str) -> str:
    """`text` with a mark in the place of each blob."""
    return OMISSION.join(part for _, part in around_blobs(text))


def around_blobs(text: str) -> Iterator[tuple[int, str]]:
    """What lies before, between and after the blobs, each with its offset."""
    offset = 0
    for start, end in blob_spans(text):
        yield offset, text[offset:start]
        offset = end
    yield offset, text[offset:]


def _found(text: str) -> Iterator[tuple[int, int]]:
    # A signed link is no use without its token.
    unlinked = _LINK.sub(lambda link: link[0] if len(link[0]) > _LONGEST_LINK else "|" * len(link[0]), text)
    for pattern, is_data in _KINDS:
        for start, end in _spans(pattern, unlinked):
            blob = unlinked[start:end].rstrip(" \t\r\n" if pattern is _DUMP else " \t\r\n.,")
            if len(blob) >= _SHORTEST and is_data(blob):
                yield start, start + len(blob)


def _spans(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    """Those of `finditer`, which would stop every other thread for as long as it finds nothing."""
    soon, at = _within_a_stride(pattern), 0
    while at < len(text):
        if found := soon.match(text, at):
            yield found.span("found")
        at = found.end() if found else at + _STRIDE


@cache
def _within_a_stride(pattern: re.Pattern[str]) -> re.Pattern[str]:
    return re.compile(f"(?s:.{{0,{_STRIDE}}}?)(?P<found>{pattern.pattern})", pattern.flags)


def _is_encoded(run: str) -> bool:
    return _is_jumbled(run) or (len(run) >= _SURELY_DATA and len(set(run)) >= 16 and set(run).isdisjoint("_-."))


def _is_jumbled(run: str) -> bool:
    """Words in a long path or name seldom turn from small letters to capitals or digits, as encodings do."""
    return len(_TURN.findall(run)) > len(run) / 5


def _is_wrapped(block: str) -> bool:
    """One encoding in lines of equal width, and not a list of hashes or of paths."""
    lines = block.split()
    width, count = max(((width, len(list(run))) for width, run in groupby(map(len, lines))), key=lambda run: run[1])
    hashes = width in _DIGEST_LENGTHS and _HEX.fullmatch(lines[1])
    return count >= len(lines) - 2 and not hashes and _is_jumbled(block)


def _has_hex_letters(numbers: str) -> bool:
    return not set(numbers.lower()).isdisjoint("abcdefx")


_KINDS: list[tuple[re.Pattern[str], Callable[[str], bool]]] = [
    (_DATA_URI, bool),
    (_RUN, _is_encoded),
    (_WRAPPED, _is_wrapped),
    (_DUMP, bool),
    (_BYTES, _has_hex_letters),
    (_VECTOR, bool),
]
