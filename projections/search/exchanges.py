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
    around, parts, count = pool.around, matches.parts, len(pool.length)
    own = {"keywords": parts["keywords"]} | {name: plain[name] for name in ("covered", "cosine") if name in plain}
    if sense is not Sense.WORDS:
        own["meaning"] = parts["meaning"].clip(min=0)

    signals = plain | own | pool.derived(_unasked_signals) | value_signals(question.text, pool.traits[:, VALUES])
    for name, values in own.items():
        beside = around.neighbours(values, dict.fromkeys(_NEIGHBOURS.values(), 1), own=1)
        signals |= {f"{name}_{place}": value for place, value in zip(_NEIGHBOURS, beside, strict=True)}
        signals[f"{name}_of_thread"] = around.best_of_thread(values)
        signals[f"{name}_best"] = np.full(count, values.max())
    before, whole, after = around.neighbours(covering_of(pool, matches), {-1: 1, 0: 1, 1: 1})
    signals["covered_by_parts"] = whole.sum(axis=1)
    signals["covered_with_before"] = np.maximum(whole, before).sum(axis=1)
    signals["covered_with_reply"] = np.maximum(whole, after).sum(axis=1)
    signals |= {f"wants_{intent.name.lower()}": np.full(count, intents[intent]) for intent in Intent}

    chances, assistant = pool.derived(_chances), signals["assistant"]
    # What the assistant did is often told in few words, so the request before it has to match in its place.
    outcome = assistant * chances[Trait.TELLING] * signals["meaning_before" if "meaning" in own else "covered_before"]
    return signals | {
        "outcome": outcome,
        "outcome_with_code": outcome * signals["has_code"],
        "assistant_wanted": (2 * assistant - 1) * intents[Intent.ASSISTANT],
        "constraint_wanted": chances[Trait.CONSTRAINT] * intents[Intent.REQUEST],
        "constraint_matched": chances[Trait.CONSTRAINT] * own.get("meaning", own["covered"]),
        "opening_wanted": signals["opening"] * intents[Intent.OVERVIEW],
        "first_mention": parts["first_mention"],
        "identifier": parts["identifier"],
        "date": parts["date"],
        "names_period": np.full(count, float(bool(question.periods))),
        "when": parts["when"],
        "assistant_in_overview": assistant * intents[Intent.OVERVIEW],
        "first_mention_in_overview": parts["first_mention"] * intents[Intent.OVERVIEW],
        "change_in_overview": chances[Trait.CHANGE] * intents[Intent.OVERVIEW],
        "lateness_unwanted": signals["lateness"] * intents[Intent.PAST],
        "lateness_wanted": signals["lateness"] * intents[Intent.CHANGEABLE],
    }


def _chances(pool: Pool) -> dict[Trait, Floats]:
    return {trait: chance(pool.traits[:, trait]) for trait in (Trait.TELLING, Trait.CONSTRAINT, Trait.CHANGE)}


def _unasked_signals(pool: Pool) -> Signals:
    """Those that are the same for every query."""
    around, assistant = pool.around, pool.assistant.astype(float)
    has_before, has_reply = around.neighbours(np.ones(len(assistant)), {-1: 1, 1: 1})
    of_reply = around.neighbours(pool.traits[:, _OF_REPLY] + _LIFT, {1: 1}, own=1)[0] - _LIFT
    times, order = np.unique(np.nan_to_num(pool.said_at), return_inverse=True)
    return {
        **trait_signals(pool.traits),
        **{f"{trait.name.lower()}_reply": odds for trait, odds in zip(_OF_REPLY, of_reply.T, strict=True)},
        "has_before": has_before,
        "has_reply": has_reply,
        "is_asked": around.neighbours(pool.asking, {-1: 1})[0],
        "telling_reply": around.neighbours(assistant * pool.derived(_chances)[Trait.TELLING], {1: 1})[0],
        "assistant": assistant,
        "opening": (pool.thread != 0) / (1 + pool.position / _EARLY),
        "asking": pool.asking,
        "passages": np.log(pool.layout.size),  # the best of many matches well by chance
        "lateness": (order - order.max() / 2) / max(len(times), _MANY),
    }
