"""What the index knows of each statement and of the exchange around it, as signals for a fitted network."""

import numpy as np

from projections.search.fitted import Floats, Sense, Signals, chance
from projections.search.ranking import Matches, Pool, Question
from projections.search.traits import VALUES, Intent, Trait, trait_signals
from projections.search.values import value_signals

_NEIGHBOURS = {"before": -1, "reply": 1}
_OF_REPLY = (Trait.CHATTER, Trait.UNSERIOUS, Trait.CONSTRAINT, Trait.CHANGE)
_MANY = 30  # the later of two statements is not as late as the last of so many
_EARLY = 6  # messages: those that open a conversation tend to say what it is about
_LIFT = 10.0  # makes log-odds positive, as `Conversations` needs them


def covering_of(pool: Pool, matches: Matches) -> Floats:
    """For each term of the query (a column) that a passage has, the term's share of the query."""
    covering: Floats = (pool.counts > 0) * matches.rarity / (matches.rarity.sum() or 1)
    return covering


def match_signals(question: Question, pool: Pool, matches: Matches, sense: Sense) -> Signals:
    """How a passage of any kind meets the query by itself."""
    signals = {
        "covered": covering_of(pool, matches).sum(axis=1),
        "length": np.log1p(pool.length),
        "terms": np.full(len(pool.length), np.log1p(len(question.terms))),
    }
    return signals | ({"cosine": np.fmax(pool.similarity, 0)} if sense is Sense.KNOWN_MODEL else {})


def signals_of(
    question: Question, pool: Pool, matches: Matches, plain: Signals, intents: Floats, sense: Sense
) -> Signals:
    """`plain` are its `match_signals`."""
    around, parts = matches.around, matches.parts
    assistant = pool.assistant.astype(float)
    covering = covering_of(pool, matches)
    own = {"keywords": parts["keywords"]} | {name: plain[name] for name in ("covered", "cosine") if name in plain}
    if sense is not Sense.WORDS:
        own["meaning"] = parts["meaning"].clip(min=0)

    signals = plain | own
    for name, values in own.items():
        beside = around.neighbours(values, dict.fromkeys(_NEIGHBOURS.values(), 1), own=1)
        signals |= {f"{name}_{place}": value for place, value in zip(_NEIGHBOURS, beside, strict=True)}
        signals[f"{name}_of_thread"] = around.best_of_thread(values)
        signals[f"{name}_best"] = np.full(len(values), values.max())
    before, whole, after = around.neighbours(covering, {-1: 1, 0: 1, 1: 1})
    signals["covered_by_parts"] = whole.sum(axis=1)
    signals["covered_with_before"] = np.maximum(whole, before).sum(axis=1)
    signals["covered_with_reply"] = np.maximum(whole, after).sum(axis=1)
    signals["has_before"], signals["has_reply"] = around.neighbours(np.ones(len(assistant)), {-1: 1, 1: 1})
    signals["is_asked"] = around.neighbours(pool.asking, {-1: 1})[0]

    traits = pool.traits
    signals |= trait_signals(traits) | value_signals(question.text, traits[:, VALUES])
    of_reply = around.neighbours(traits[:, _OF_REPLY] + _LIFT, {1: 1}, own=1)[0] - _LIFT
    signals |= {f"{trait.name.lower()}_reply": odds for trait, odds in zip(_OF_REPLY, of_reply.T, strict=True)}
    signals |= {f"wants_{intent.name.lower()}": np.full(len(assistant), intents[intent]) for intent in Intent}

    # What the assistant did is often told in few words, so the request before it has to match in its place.
    telling = assistant * chance(traits[:, Trait.TELLING])
    signals["outcome"] = telling * signals["meaning_before" if "meaning" in own else "covered_before"]
    signals["outcome_with_code"] = signals["outcome"] * signals["has_code"]
    signals["telling_reply"] = around.neighbours(telling, {1: 1})[0]

    opening = (pool.thread != 0) / (1 + pool.position / _EARLY)
    said_at = np.nan_to_num(pool.said_at)
    times, order = np.unique(said_at, return_inverse=True)
    lateness = (order - order.max() / 2) / max(len(times), _MANY)
    return signals | {
        "assistant": assistant,
        "assistant_wanted": (2 * assistant - 1) * intents[Intent.ASSISTANT],
        "constraint_wanted": chance(traits[:, Trait.CONSTRAINT]) * intents[Intent.REQUEST],
        "constraint_matched": chance(traits[:, Trait.CONSTRAINT]) * own.get("meaning", own["covered"]),
        "opening": opening,
        "opening_wanted": opening * intents[Intent.OVERVIEW],
        "first_mention": parts["first_mention"],
        "identifier": parts["identifier"],
        "date": parts["date"],
        "names_period": np.full(len(assistant), float(bool(question.periods))),
        "when": parts["when"],
        "asking": pool.asking,
        "passages": np.log(pool.layout.size),  # the best of many matches well by chance
        "assistant_in_overview": assistant * intents[Intent.OVERVIEW],
        "first_mention_in_overview": parts["first_mention"] * intents[Intent.OVERVIEW],
        "change_in_overview": chance(traits[:, Trait.CHANGE]) * intents[Intent.OVERVIEW],
        "lateness": lateness,
        "lateness_unwanted": lateness * intents[Intent.PAST],
        "lateness_wanted": lateness * intents[Intent.CHANGEABLE],
    }
