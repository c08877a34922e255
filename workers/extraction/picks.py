"""Which item of a list a message chooses, as "go with the second one" does."""

import re

_LONGEST_PICK = 240
_LONGEST_ITEM = 200

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_CARDINALS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_NUMBERS = {word: n for words in (_ORDINALS, _CARDINALS, "abcdefghi") for n, word in enumerate(words, 1)} | {
    "former": 1,
    "top": 1,
    "latter": 0,
    "last": 0,
    "final": 0,
    "bottom": 0,
}
_ORDINAL = rf"{'|'.join(_ORDINALS)}|[1-9](?:st|nd|rd|th)|former|latter|last|final|middle|top|bottom"
_LABEL = rf"[1-9]|{'|'.join(_CARDINALS)}"
_END = r"(?=\s*(?:$|[,;!]|\.(?!\d))|\s+(?:please|then|it\sis|sounds|looks|works|for\sme|is\s(?:fine|good|best))\b)"
_PICK = re.compile(
    rf"""\b({_ORDINAL})\s+(?:one|option|choice|idea|suggestion|plan|version|alternative)\b
    | (?:\bthe\s+|^)({_ORDINAL}){_END}
    | (?:\b(?:option|choice|number|no\.|plan|version|idea)\s*|\#)({_LABEL}|[b-h]|a{_END})\b(?![.,]\d)
    | (?:^|\b(?:with|do|take|pick|choose|use|like|prefer)\s+)\(?([1-9a-e])\)?{_END}""",
    re.VERBOSE,
)
_REFUSAL = re.compile(r"(?:\bnot|\bno|n['’]t(?: \w+)?|\bskip|\bdrop|\bexcept|\bbut)\s+(?:the\s+)?$")

_MARK = r"(?:\*\*)?(?:[Oo]ption )?\(?(?:[1-9]|[A-Ia-i])[.):](?:\*\*)?"
_INLINE_MARK = r"(?:\(?[1-9a-e]\)|[1-9]\.|[Oo]ption [1-9A-E]:)"
_LISTS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        rf"^(?:#+ )?{_MARK}[ \t]+(.+)$",
        r"^[-*•][ \t]+(.+)$",
        rf"(?<!\S){_INLINE_MARK}\s+(.+?)(?=\s{_INLINE_MARK}\s|[.?!](?:\s|$)|$)",
    )
]
_SENTENCE = re.compile(r"(?:[^.?!\n]|[.?!](?=\S))+")
_BETWEEN = re.compile(r",?\s+(?:or|and)\s+|[,;]\s+")


def picked(message: str, offer: str) -> tuple[str, str] | None:
    """The words that lead into the list in `offer`, and the item that the message chooses."""
    if len(message) > _LONGEST_PICK:
        return None
    lowered = message.lower().strip()
    picks = [found for found in _PICK.finditer(lowered) if not _REFUSAL.search(lowered[: found.start()])]
    if len(picks) != 1 or not (listed := _list_in(offer)):
        return None
    lead, items = listed
    word = next(filter(None, picks[0].groups()))
    if word == "middle":
        number = 2 if len(items) == 3 else len(items) + 1
    else:
        number = int(word[0]) if word[0].isdigit() else _NUMBERS[word]
    if number > len(items):
        return None
    return lead, re.sub(r"[\s,;.]*(?:\b(?:or|and))?$", "", items[number - 1].replace("**", "")[:_LONGEST_ITEM])


def _list_in(offer: str) -> tuple[str, list[str]] | None:
    for pattern in _LISTS:
        if len(found := list(pattern.finditer(offer))) > 1:
            leads = _SENTENCE.findall(offer[: found[0].start()])
            return leads[-1].strip()[-_LONGEST_ITEM:] if leads else "", [item[1] for item in found]
    for sentence in reversed(_SENTENCE.findall(offer)):
        lead, colon, rest = sentence.partition(": ")
        items = rest.split("; ") if "; " in rest else _BETWEEN.split(rest)
        if colon and len(items) > 1:
            return f"{lead.strip()[-_LONGEST_ITEM:]}:", [re.sub(r"^(?:or|and) ", "", item.strip()) for item in items]
    return None
