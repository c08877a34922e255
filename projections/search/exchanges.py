"""What the index knows of each statement and of the exchange around it, as signals for a fitted network."""

import numpy as np

from projections.search.fitted import Floats, Sense, Signals, chance
from projections.search.periods import DAY
from projections.search.ranking import Matches, Pool, Question
from projections.search.traits import Intent, Trait

_NEIGHBOURS = {"before": -1, "reply": 1, "two_before": -2, "two_after": 2}
_ODDS_LIMIT = 6.0


def signals_of(question: Question, pool: Pool, matches: Matches, intents: Floats, sense: Sense) -> Signals:
    around, parts = matches.around, matches.parts
    assistant = pool.assistant.astype(float)
    covering = (pool.counts > 0) * matches.rarity / (matches.rarity.sum() or 1)
    own = {"keywords": parts["keywords"], "covered": covering.sum(axis=1)}
    if sense is not Sense.WORDS:
        own["meaning"] = parts["meaning"].clip(min=0)
    if sense is Sense.KNOWN_MODEL:
        own["cosine"] = np.nan_to_num(pool.similarity).clip(min=0)

    signals = dict(own)
    for name, values in own.items():
        beside = around.neighbours(values, dict.fromkeys(_NEIGHBOURS.values(), 1), own=1)
        signals |= {f"{name}_{place}": value for place, value in zip(_NEIGHBOURS, beside, strict=True)}
        signals[f"{name}_of_message"] = around.neighbours(values, {0: 1})[0]
        signals[f"{name}_of_thread"] = around.best_of_thread(values)
        signals[f"{name}_best"] = np.full(len(values), values.max())
    before, whole, after = around.neighbours(covering, {-1: 1, 0: 1, 1: 1})
    signals["covered_by_parts"] = whole.sum(axis=1)
    signals["covered_with_before"] = np.maximum(whole, before).sum(axis=1)
    signals["covered_with_reply"] = np.maximum(whole, after).sum(axis=1)
    signals["has_before"], signals["has_reply"] = around.neighbours(np.ones(len(assistant)), {-1: 1, 1: 1})
    signals["is_asked"] = around.neighbours(pool.asking, {-1: 1})[0]

    traits = pool.traits.clip(-_ODDS_LIMIT, _ODDS_LIMIT)
    of_reply = around.neighbours(traits + _ODDS_LIMIT, {1: 1}, own=1)[0] - _ODDS_LIMIT
    for trait in Trait:
        signals[trait.name.lower()] = traits[:, trait]
        signals[f"{trait.name.lower()}_reply"] = of_reply[:, trait]
    signals |= {f"wants_{intent.name.lower()}": np.full(len(assistant), intents[intent]) for intent in Intent}

    said_at = np.nan_to_num(pool.said_at)
    order = np.unique(said_at, return_inverse=True)[1]
    lateness = order / (order.max() or 1) - 0.5
    return signals | {
        "assistant": assistant,
        "assistant_wanted": (2 * assistant - 1) * intents[Intent.ASSISTANT],
        "constraint_wanted": chance(traits[:, Trait.CONSTRAINT]) * intents[Intent.REQUEST],
        "first_mention": parts["first_mention"],
        "identifier": parts["identifier"],
        "date": parts["date"],
        "names_period": np.full(len(assistant), float(bool(question.periods))),
        "when": parts["when"],
        "asking": pool.asking,
        "length": np.log1p(pool.length),
        "terms": np.full(len(assistant), np.log1p(len(question.terms))),
        "lateness": lateness,
        "lateness_unwanted": lateness * intents[Intent.PAST],
        "age": np.log1p((said_at.max() - said_at).clip(max=365 * DAY) / DAY),
    }
