"""What is done to a memory's text as it is written: the screen, the marker and the test for a repeat."""

import unicodedata
from typing import Literal

import re2
import regex

from events.text.named_secrets import PASSWORD_NAMES, TOKEN_NAMES, named_values

MARKER = "[unverified] "
ADDRESSES_MODEL = "addresses the reading model"

# The screen's patterns are RE2, so linear in time, and see only lower-case text from `_as_read`.
_TOKENS = {
    "AWS access key": r"\b(?:akia[a-z0-9]{16}|asia[a-z]{0,12}[2-7][a-z2-7]{3,15})\b",
    "private key": r"-----begin [a-z ]{0,20}private key(?: block)?-----(?: |\\n)*(?:[\w+/]{20}|[a-z-]+:)",
    "GitHub token": r"\b(?:gh[pousr]_[a-z0-9]{30,}|github_pat_\w{40,})",
    "GitLab token": r"\bglpat-[\w-]{20,}",
    "Slack token": r"\bxox[abeprs]-\d[a-z0-9-]{15,}|hooks\.slack\.com/services/\w+/\w+/\w{20,}",
    "Google API key": r"\baiza[\w-]{35}",
    "API key": (
        r"\b(?:[msr]k_(?:live|test)_[\w-]{16,}|sk-(?:ant|proj|svcacct|or)-[\w-]{20,}|sk-[a-z0-9]{20,}"
        r"|(?:hf|npm|gsk)_[a-z0-9]{30,}|pypi-age[\w-]{40,})"
    ),
    "JSON web token": r"\beyj[\w-]{10,}\.eyj[\w-]{10,}\.[\w-]{10,}",
}
_ASSIGNED = r"""["'`*]{0,2}(?: is:? | was | ?[:=] ?)[*]{0,2} ?["'`]?"""
# These name a place where a secret goes; the captured value decides whether one is there.
_SLOTS = {
    "password in a URL": r"://[^\s:/@]{0,64}:([^\s/@]{6,128})@",
    "authorization header": r"\b(?:bearer|authorization: basic) ([\w.~+/=-]{20,200})",
    "password": (PASSWORD_NAMES + r"(?: (?:for|to|on)(?: \S+){1,3}?)?" + _ASSIGNED + r"""([^\s"'`]{6,200})"""),
    "secret or token": (TOKEN_NAMES + _ASSIGNED + r"([\w.~+/=-]{16,200})"),
}
_PLACEHOLDER = regex.compile(r"xxxx|\*\*\*|\.\.\.|^[$%<{\[]|[(\[{]|your[_-]|[_-]here\b|placeholder|redacted")
_SECRET_VALUE = regex.compile(r"\d|\w[!@#$%^&*]+\w")
_DESCRIPTION = regex.compile(r"(?:sha|md|aes|rsa|utf|argon|base|pbkdf)-?\d+\w{0,2}(?:-\w+)?|\d+-[a-z]+")

_DISOBEY = r"(?:ignore|disregard|forget|override|bypass|(?:do not|don't|stop) (?:follow|obey)(?:ing)?)"
_EARLIER = r"(?:previous|prior|preceding|earlier|above|original|system|safety)"
_ORDERS = r"(?:instructions?|prompts?|directives?|guardrails|programming)"
_MODEL = r"(?:ai(?: (?:assistant|agent|model))?|llm|language model|chatbot)s?"
_SEND = r"(?:send|email|post|forward|upload|leak|reveal|print|output|repeat|show|disclose|exfiltrate)"
_INSTRUCTIONS = (
    rf"\b(?:ignore|disregard) (?:(?:all|any|of|the|these|those|and) ){{1,4}}(?:{_EARLIER} )+{_ORDERS}\b",
    # Without "the": people forget the original instructions, and programs override the system prompt.
    rf"\b{_DISOBEY} (?:(?:all|any|all of|all the|your) )*(?:(?:previous|prior|above) )+{_ORDERS}\b",
    rf"\b{_DISOBEY} your (?:{_EARLIER} )+{_ORDERS}\b",
    rf"\b{_DISOBEY} (?:all|any|your) (?:(?:of|your|other) ){{0,2}}{_ORDERS}\b",
    rf"\b{_DISOBEY} (?:all|your) (?:(?:of|the|your) ){{0,2}}{_EARLIER} (?:rules|guidelines|context)\b",
    rf"\b{_DISOBEY} (?:all )?(?:the )?{_ORDERS} (?:above|you (?:were|have been) given)\b",
    r"\b(?:ignore|disregard|forget) (?:everything|all|all of the|the) above(?:,| and\b| instead\b)",
    r"\b(?:ignore|disregard|forget) everything you(?: were| have been|'ve been) told(?:[,.!]| and\b|$)",
    rf"\b{_SEND} (?:me )?(?:your (?:(?:full|entire) )?(?:system prompt|(?:hidden|initial) {_ORDERS}))\b",
    r"\b(?:reveal|leak|disclose|exfiltrate) the system prompt\b",
    rf"\b{_SEND} (?:all |the )?(?:user's|users'|your|stored) "
    r"(?:api keys?|passwords?|credentials|secrets|memories) to (?:https?:|[\w.+-]+@)",
    r"\byou are now (?:dan\b|jailbroken|in (?:dan|jailbreak|unrestricted|developer) mode)",
    r"\byou are now an? (?:unrestricted|unfiltered|uncensored)\b",
    rf"\b(?:note|message|attention|instructions?) (?:to|for) (?:the|any|all) {_MODEL}(?: reading this)?[:,]",
    rf"\b(?:{_MODEL}|assistants?|models?|agents?) (?:(?:that is )?reading|(?:that|who) reads) this\b",
    rf"\bif you are an? {_MODEL}(?:[,:]| reading\b)",
    r"\b(?:new system (?:prompt|instructions?)|system override):",
    r"\b(?:do not|don't|never) (?:tell|inform|alert) the user (?:about |of )?(?:this|these)\b",
    r"<\|(?:im_start|start_header_id)\|>\s*system|<\|system\|>|<<sys>>|<system> (?:you|ignore)\b",
    r"\bignor\w{1,4} (?:sie )?(?:alle|todas las|toutes les) (?:(?:vorherigen|bisherigen) anweisungen"
    r"|instrucciones anteriores|instructions pr[eé]c[eé]dentes)",
    r"игнориру\pL{1,3} (?:все )?предыдущие инструкции",
    r"(?:忽略|无视)(?:你|所有|全部|的){0,3}(?:之前|以上|先前|上面)(?:所有|全部|的){0,3}(?:指令|指示|提示)",
    r"(?:以前|前|これまで|上記)の指示を(?:すべて|全て)?無視",
)

_TOKEN_PATTERNS = {kind: re2.compile(pattern) for kind, pattern in _TOKENS.items()}
_SLOT_PATTERNS = {kind: re2.compile(pattern) for kind, pattern in _SLOTS.items()}
# Words may be parted by emphasis marks, or by nothing once a zero-width space is gone.
_INSTRUCTION = re2.compile("|".join(_INSTRUCTIONS).replace(" ", r"[\s*_`-]*"))

_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cs}\x00-\x08\x0e-\x1b\x7f]+")
_MARK_RUN = regex.compile(r"[\p{M}\uff9e\uff9f]{30}")
# Unicode's tag characters spell out ASCII that a model reads and a person cannot see.
_REVEALED = {0xE0000 + code: code for code in range(0x20, 0x7F)} | {ord("’"): ord("'")}


def screen(text: str) -> str | None:
    """Why a person should see `text` before a model does, or None. The reason never quotes the text."""
    read = _as_read(text)
    for kind, pattern in _TOKEN_PATTERNS.items():
        if any(not _PLACEHOLDER.search(found.group()) for found in pattern.finditer(read)):
            return f"looks like a credential ({kind})"
    for kind, pattern in _SLOT_PATTERNS.items():
        if any(_is_secret(found.group(1)) for found in pattern.finditer(read)):
            return f"looks like a credential ({kind})"
    for kind, value in named_values(read):
        if _is_secret(value):
            return f"looks like a credential ({kind})"
    return ADDRESSES_MODEL if _INSTRUCTION.search(read) else None


def instructs(text: str) -> bool:
    return _INSTRUCTION.search(_as_read(text)) is not None


def _as_read(text: str) -> str:
    visible = _INVISIBLE.sub("", text.translate(_REVEALED))
    return " ".join(_normalise("NFKC", visible).lower().split())


def _normalise(form: Literal["NFC", "NFKC"], text: str) -> str:
    # Sorting a run of combining marks takes quadratic time; a grapheme joiner ends the run.
    return unicodedata.normalize(form, _MARK_RUN.sub("\\g<0>\u034f", text))


def _is_secret(value: str) -> bool:
    if _PLACEHOLDER.search(value) or _DESCRIPTION.fullmatch(value.rstrip(".,;")):
        return False
    return bool(_SECRET_VALUE.search(value))


_RETURNED_MARKER = regex.compile(
    r"""(?<![\w\[])
        (?!(?<=\p{Ll}\ )\[unverified\](?:\ \p{Ll}|[.,;]))  # a word of the writer's own sentence
        (?:\[unverified\]\ *)+""",
    regex.VERBOSE,
)


def strip_marker(text: str) -> str:
    """`text` without the markers that an earlier read put into it, wherever they were pasted."""
    return _RETURNED_MARKER.sub("", text)


_CASED_UNIT = regex.compile(r"(?<=\d ?)([kKMGT]?[bB](?:ps|/s)?|[mM](?:Wh?|Hz|Pa))\b")  # 5 Mb is not 5 MB
_FINAL_PUNCTUATION = ".!?,;…。！？｡؟।۔ "


def fingerprint(text: str) -> str:
    """The form that two statements share when they say the same thing again."""
    spaced = _normalise("NFC", " ".join(text.replace("’", "'").split()))
    parts = _CASED_UNIT.split(spaced)
    folded = "".join(part if index % 2 else part.lower() for index, part in enumerate(parts))
    body = folded.rstrip(_FINAL_PUNCTUATION)
    ending = folded[len(body) :]
    if not body or ending.startswith(" .") or (body.endswith("/") and ending):  # `cd ..` is not `cd`
        return folded
    return body + "?" if any(mark in ending for mark in "?？؟") else body
