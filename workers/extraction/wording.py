"""What a statement's wording says about it: its category, its confidence, whether it is filler."""

import re

import regex

from events.domain.memories.categories import PATH_KIND

CATEGORIES = tuple(PATH_KIND)

ASSERTED, ANSWERED, HEDGED, UNCLEAR = 0.9, 0.7, 0.5, 0.3

_CUES = {  # the first that matches wins
    "preference": (
        r"prefer\w*|favou?rites?|(?:dis)?likes|dislike|loves|hates?|enjoys?|can['’]t stand|fan of|rather"
        r"|(?:i|we) (?:(?:really|also|do not|don['’]t) )?(?:like|love|always|never|usually|use)"
    ),
    "plan": (
        r"plan(?:s|ning)?|going to|gonna|will|(?:i|we)['’]ll|intends?|wants? to|hop(?:e|es|ing) to|tomorrow"
        r"|next (?:week|weekend|month|year|\w+day)|deadline|appointment|scheduled|to-?do|goals?"
    ),
    "relationship": (
        r"wife|husband|partner|(?:girl|boy)?friends?|mother|father|mum|mom|dad|parents|sisters?|brothers?"
        r"|sons?|daughters?|kids|children|cousin|aunt|uncle|grand(?:ma|pa|mother|father)|married"
        r"|colleagues?|co-?workers?|boss|(?:my|our|his|her|their|['’]s) manager|neighbou?rs?"
    ),
    "event": (
        r"yesterday|ago|last (?:night|week|weekend|month|year|\w+day)"
        r"|went|visited|attended|moved|bought|met|joined|graduated|adopted"
    ),
}
_CUE_PATTERNS = {category: re.compile(rf"\b(?:{cues})\b") for category, cues in _CUES.items()}
_HEDGE = re.compile(
    r"\b(?:maybe|perhaps|probably|possibly|might|i (?:think|guess|suppose)|not sure|apparently|seems?)\b"
)
_QUESTION_END = regex.compile(r"""[?？؟][!！"'”’)」*]{0,4}$""")

_COURTESY = (
    r"noted|thanks?(?: you)?(?: (?:so|very) much| a lot)?|thx|got it|understood|i see"
    r"|hi|hello|hey|bye|goodbye|good (?:morning|evening|night)|you['’]re welcome|no problem"
    r"|hm+|lol|ha(?:ha)+|wow|oh|ah|danke|merci|gracias|спасибо|谢谢|ありがとう(?:ございます)?|🙏"
)
_ASSENT = r"ok(?:ay)?|alright|all right|sure|cool|great|nice|perfect|awesome|sounds good|will do|好的|👍"
_PAUSE = r"[\s.,!…。，、！]"
_ONLY_COURTESY = regex.compile(rf"(?:(?:{_COURTESY})(?:{_PAUSE}++|$))+")
_ONLY_FILLER = regex.compile(rf"{_PAUSE}*+(?:(?:{_COURTESY}|{_ASSENT})(?:{_PAUSE}++|$))*")
_YES_OR_NO = re.compile(r"(?:yes|yeah|yep|no|nope)(?:[,.!]|$)")
_LONGEST_FILLER = 60


def category_of(text: str) -> str:
    lowered = text.lower()
    return next((category for category, cues in _CUE_PATTERNS.items() if cues.search(lowered)), "fact")


def confidence_of(text: str, ceiling: float = ASSERTED) -> float:
    """How plainly the words assert something. A fixed grade, not the chance that they are true."""
    lowered = text.lower()
    if is_question(text) or _YES_OR_NO.fullmatch(lowered):
        return UNCLEAR
    return HEDGED if _HEDGE.search(lowered) else ceiling


def is_question(text: str) -> bool:
    return bool(_QUESTION_END.search(text))


def opens_with_yes_or_no(text: str) -> bool:
    return bool(_YES_OR_NO.match(text.lower()))


def is_filler(text: str) -> bool:
    """Nothing but courtesy and assent, such as `ok, thanks!`."""
    return len(text) <= _LONGEST_FILLER and bool(_ONLY_FILLER.fullmatch(text.lower()))


def is_courtesy(text: str) -> bool:
    """Filler that answers nothing, even after a question: `thanks`, but not `sure`."""
    return len(text) <= _LONGEST_FILLER and bool(_ONLY_COURTESY.fullmatch(text.lower()))
