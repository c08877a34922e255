"""What each part of the ranking adds to recall@10 on LoCoMo, and whether the weights hold for an unseen conversation.

The conversations are stored through the API. Each question's parts are then read from the index once and weighed
here, so the last step of a search, which lifts corrections, is left out.
"""

import argparse
import asyncio
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import mean
from uuid import UUID

import numpy as np
import psycopg
from scipy.optimize import minimize
from scipy.special import log_softmax

from bench import locomo
from bench.locomo import TOP_K, Conversation
from bench.stack import stack
from events.domain.model import Kind, user
from projections.search import store
from projections.search.candidates import Reader, Scope, pool_of
from projections.search.embedding import DEFAULT_MODEL, load_embedder
from projections.search.query import topic
from projections.search.ranking import Question, Statistics, Weights, match
from tests.harness import Api

DEFAULTS = {
    name: weight for name, weight in asdict(Weights()).items() if name not in ("name", "files", "doubt", "assistant")
}
CONTEXT = ("nearby_keywords", "nearby_meaning", "answer", "first_mention", "thread_keywords", "thread_meaning")


@dataclass(frozen=True)
class Case:
    """A question, with a row for each passage of its conversation."""

    parts: np.ndarray  # unweighted, a column each
    memories: list[bytes]
    messages: np.ndarray
    evidence: frozenset[str]

    def recall(self, weights: np.ndarray) -> float:
        hits: dict[bytes, str] = {}
        for row in np.argsort(-self.parts @ weights, kind="stable"):
            hits[self.memories[row]] = self.messages[row]
            if len(hits) == TOP_K:
                break
        return len(self.evidence.intersection(hits.values())) / len(self.evidence)


def first_messages(api: Api, conversation: Conversation) -> dict[bytes, str]:
    """The message that each memory counts for."""
    records, cursor = [], None
    while not records or cursor:
        page = api.v2("memory/list", memory_type="user", user_id=conversation.user, limit=200, cursor=cursor)
        records, cursor = records + page["items"], page["next_cursor"]
    return {UUID(record["id"]).bytes: record["source_message_ids"][0] for record in records}


async def cases_of(url: str, api: Api, conversation: Conversation) -> list[Case]:
    message_of = first_messages(api, conversation)
    scope, model = Scope(api.workspace, {Kind.MEMORY.value: [user(conversation.user)]}), load_embedder(DEFAULT_MODEL)
    cases = []
    async with await psycopg.AsyncConnection.connect(url, autocommit=True) as conn:
        await store.configure(conn)
        for asked in conversation.questions:
            question = Question.of(asked.text)
            vector = store.as_vector(model.embed_query(await topic(conn, scope, asked.text)))
            rows = sorted(await Reader(conn, scope, None, (), question.terms, vector).rows())
            pool = pool_of(rows, question.terms)
            parts = match(question, pool, Statistics.of(pool)).parts
            columns = np.column_stack([parts[name] for name in DEFAULTS])
            memories = [row.stream for row in rows]
            cases.append(Case(columns, memories, np.array([message_of[one] for one in memories]), asked.evidence))
    return cases


def recall(cases: list[Case], weights: np.ndarray) -> float:
    return mean(case.recall(weights) for case in cases)


def fit(cases: list[Case]) -> np.ndarray:
    """The weights under which the evidence is likeliest. The search starts from zero and never sees the defaults."""
    marked = [(case.parts, np.isin(case.messages, list(case.evidence))) for case in cases]
    targets = [(parts, right / right.sum()) for parts, right in marked if right.any()]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, slope = 0.0, np.zeros(len(weights))
        for parts, target in targets:
            chances = log_softmax(parts @ weights)
            total -= target @ chances
            slope += (np.exp(chances) - target) @ parts
        return total / len(targets), slope / len(targets)

    return minimize(loss, np.zeros(len(DEFAULTS)), jac=True, bounds=[(0, None)] * len(DEFAULTS)).x


def without(*names: str) -> np.ndarray:
    return np.array([0 if name in names else weight for name, weight in DEFAULTS.items()])


def report(cases: dict[str, list[Case]]) -> None:
    everything = [case for some in cases.values() for case in some]
    whole = recall(everything, without())
    groups = {name: [name] for name in DEFAULTS} | {
        "the six parts from the conversation around it": CONTEXT,
        "all but keywords and meaning": DEFAULTS.keys() - {"keywords", "meaning"},
        "all but keywords": DEFAULTS.keys() - {"keywords"},
    }
    print(f"| Switched off | recall@10 | Change |\n|---|---|---|\n| nothing | {whole:.3f} | |")
    for label, names in groups.items():
        left = recall(everything, without(*names))
        print(f"| {label} | {left:.3f} | {left - whole:+.3f} |", flush=True)

    print("\n| Left out | Questions | Default weights | Weights fitted to the others |\n|---|---|---|---|")
    found = 0.0
    for name, own in cases.items():
        unseen = recall(own, fit([case for other, some in cases.items() if other != name for case in some]))
        found += unseen * len(own)
        print(f"| {name} | {len(own)} | {recall(own, without()):.3f} | {unseen:.3f} |", flush=True)
    print(f"| each in turn | {len(everything)} | {whole:.3f} | {found / len(everything):.3f} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.recall.parts", description=__doc__)
    parser.add_argument("folder", type=Path, help="two or more LoCoMo conversations, one JSON file each")
    conversations = locomo.read(parser.parse_args().folder)
    if len(conversations) < 2:
        parser.error("leaving one conversation out takes at least two")
    with stack() as servers, servers.deployment() as deployment:
        deployment.start_worker()
        deployment.start_api()
        api = deployment.workspace()
        locomo.store(api, conversations)
        cases = {one.user: asyncio.run(cases_of(deployment.database_url, api, one)) for one in conversations}
    report(cases)


main()
