"""Whether "on Tuesday" or "in March" is the last one or the next, by the English words around it."""

import re
from enum import IntEnum

_REACH = 120
_CLAUSE_END = re.compile(r"[.!?;] |,? (?:but|so|because) |, and ")
_LEADS_BACK = re.compile(r"\b(?:since|back (?:in|on)) $")
_LEADS_AHEAD = re.compile(r"\b(?:until|till|by|for|to|due(?: on| in)?) $")
_AHEAD = re.compile(r"\b(?:will|won['’]t|shall|going to|gonna|upcoming|scheduled|planned|booked)\b|['’]ll\b")
_BACK = re.compile(
    r"""\b(?: (?:was|were|did|had)(?:n['’]?t)? | (?<!\bis\ )(?<!\bare\ )(?<!\bam\ )(?<!['’][ms]\ )[a-z]{2,}[a-df-z]ed
      | (?<!['’]ve\ )got | went | came | saw | met | took | made | said | told | gave | bought | sold | paid | left
      | ran | ate | flew | drove | won | lost | found | sent | spent | spoke | wrote | broke | fell | began | agreed
    )\b""",
    re.VERBOSE,
)


class Tense(IntEnum):
    PAST = -1
    UNTOLD = 0
    FUTURE = 1


def tense_at(text: str, start: int, end: int) -> Tense:
    """The tense of the clause around `text[start:end]`. The text is in lower case."""
    before = _CLAUSE_END.split(text[max(start - _REACH, 0) : start])[-1]
    clause = before + text[start:end] + _CLAUSE_END.split(text[end : end + _REACH])[0]
    if _LEADS_BACK.search(before):
        return Tense.PAST
    if _AHEAD.search(clause):
        return Tense.FUTURE
    # "We moved it to Friday" looks ahead, and "What did we have for Friday?" need not.
    if _LEADS_AHEAD.search(before):
        return Tense.UNTOLD
    return Tense.PAST if _BACK.search(clause) else Tense.UNTOLD
