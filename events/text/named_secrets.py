"""Values that a sentence gives for a password or a token, some words after naming it."""

from collections.abc import Iterator

import regex

PASSWORD_NAMES = r"(?:pass(?:word|wd|phrase|code|wort)|contraseña|mot de passe|пароль)"
TOKEN_NAMES = r"(?:(?:api|access|secret|private)[ _-]?key|secret|token)"

# The words between say which secret is meant: "for the test site", "that we use at work".
_WHICH = r"(?:for|to|on|of|at|in|from|that|which|i|we|you|they|used|für|vom|del?|para|du|pour|от|для)"
_ANOTHER_CLAUSE = (
    r"(?:is|are|was|were|be|been|has|have|had|must|should|will|can|and|but|or|so|because|when|if|since|until"
    r"|after|before|whose|who|where|see|ask|call|expire[sd]?)"
)
_WORD = rf"(?!{_ANOTHER_CLAUSE}\b)(?>\S{{1,80}}(?<![.!?;,:*`]))"
_ANOTHER_NAME = (
    r"(?:id|number|no|ticket|issue|version|model|name|username|user|login|error|code|hint|policy|commit|address)"
)
_BETWEEN = rf"""(?:\ \([^()]{{1,60}}\))? (?:,?\ {_WHICH}(?:\ {_WORD}){{1,12}}? (?<!\b{_ANOTHER_NAME}) ,?)?"""
_GIVES = r"""[*`]{0,2} (?:
    \ (?:is|was|ist|lautet|es|est)(?:\ (?:now|still|just|currently))?:?\  | :[*]{0,2}\  | \ ?=\ ? | \ (?:[-–—→]|->)\  |
    \ (?:(?:is|was|has\ been)\ )?(?:set|changed|reset)\ to\  | \ to\ (?=\S{6})(?<=\b(?:set|reset|changed?)\ .{1,120})
) [*"'`“‘]{0,3}"""
_NO_PLAIN_WORD = r"[^\s\d!@#$%^&*]{0,200}+\S"
# So far from the name, a word with a digit in it is often something else.
_ORDINARY = r"""(?:
    \S{0,20}:// | www\. | [\w.+-]{1,64}@[\w-]{1,64}\.[a-z] | [~.]?/ | \#\d
  | (?: [\d.,:/-]{0,20}[.,:/-]\d{1,4}(?:[ap]m)? | v\d[\d.]{0,20} | \d{1,4}-?[a-z]{1,12}
      | [\w.-]{1,60}\.[a-z]{2,4} | [a-z]{2,5}-\d{1,6} ) [.,;!?)]?(?!\S)
)"""


def _sentence(names: str, value: str) -> regex.Pattern[str]:
    """Every repeat is bounded, so the time is linear."""
    return regex.compile(rf"(?-x:{names}) {_BETWEEN} {_GIVES} (?={_NO_PLAIN_WORD}) (?!{_ORDINARY}) ({value})", regex.X)


_SENTENCES = {
    "password": _sentence(PASSWORD_NAMES, r"""[^\s"'`”’]{6,200}"""),
    "secret or token": _sentence(TOKEN_NAMES, r"[\w.~+/=-]{16,200}"),
}


def named_values(read: str) -> Iterator[tuple[str, str]]:
    """The kind of each secret and the value given for it. `read` is in lower case, with single spaces."""
    for kind, pattern in _SENTENCES.items():
        for found in pattern.finditer(read, overlapped=True):
            yield kind, found[1]
