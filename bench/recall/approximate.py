"""How much of the exact path's top 10 the approximate path keeps, for one subject with 100,000 passages.

The subject holds the LoCoMo conversations, and further sessions whose messages are two of their sentences, drawn at
random. Such a message's vector is the mean of its sentences' vectors, which spares the model most of the work.
"""

import argparse
import asyncio
import random
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path
from statistics import mean
from typing import get_args
from uuid import uuid4

import numpy as np
import psycopg

from bench import locomo
from bench.locomo import Conversation
from bench.stack import stack
from events.store.database import Database
from events.store.server import Server
from projections.search import store
from projections.search.entries import Entry
from projections.search.query import Method, rank, topic
from projections.search.shelves import Shelves
from tests.search.support import Index, create_index, embedded

SESSION_MESSAGES = 25
BATCH = 2000
CACHE_BYTES = 2**30


def sentences_of(text: str) -> list[str]:
    return re.split(r"(?<=[.!?])\s+", text)


def mean_vector(text: str) -> np.ndarray:
    total = np.sum([embedded(line) for line in text.split("\n")], axis=0)
    return total / np.linalg.norm(total)


def entries(index: Index, conversations: list[Conversation], chance: random.Random) -> Iterator[Entry]:
    """The real messages, then made-up ones without end."""
    sentences, speakers, times = set(), set(), []
    for conversation in conversations:
        for session, messages in conversation.sessions.items():
            for position, message in enumerate(messages):
                text, speaker = " ".join(message["content"].split()), message["name"]
                sentences.update(sentences_of(text))
                speakers.add(speaker)
                times.append(datetime.fromtimestamp(message["timestamp"] / 1000, UTC))
                thread = f"{conversation.user} {session}"
                yield index.entry(text, speaker=speaker, said_at=times[-1], thread=thread, position=position)
    drawn = sorted(sentence for sentence in sentences if len(sentence.split()) >= 6)
    for session in count():
        pair, said_at = chance.sample(sorted(speakers), 2), chance.choice(times) + timedelta(chance.uniform(-30, 30))
        for position in range(SESSION_MESSAGES):
            text = "\n".join(chance.sample(drawn, 2))
            yield index.entry(text, speaker=pair[position % 2], said_at=said_at, thread=str(session), position=position)


async def measure(url: str, conversations: list[Conversation], passages: int, questions: int) -> None:
    chance = random.Random(0)
    async with await psycopg.AsyncConnection.connect(url, autocommit=True) as conn:
        await store.configure(conn)
        index = Index(conn, uuid4())
        wanted = islice(entries(index, conversations, chance), passages)
        while batch := list(islice(wanted, BATCH)):
            await index.put(*batch, embed=mean_vector)
        await store.create_vector_index(conn, "search", len(embedded("")))
        await conn.execute("VACUUM ANALYZE")
        [(stored,)] = await index.rows("passages", "sizes")
        asked = chance.sample([question.text for one in conversations for question in one.questions], questions)
        print(f"{stored:,} passages, {len(asked)} questions\n")
        await (db := Database(Server(url), size=4, configure=store.configure)).open()
        shelves, scope = Shelves(db, CACHE_BYTES), index.scope()
        while not (cached := await shelves.checked(scope)):
            await asyncio.sleep(1)
        ways = [(cached, True), (conn, False), (cached, False)]
        print("| Method | Share of the exact top 10: in Postgres | In the cache |\n|---|---|---|")
        for method in get_args(Method):
            shares = []
            for question in asked:
                vector, top = embedded(await topic(cached, scope, question)), []
                for side, exact in ways:
                    hits = await rank(side, scope, question, vector, limit=10, method=method, exact=exact)
                    top.append({hit.stream for hit in hits})
                shares.append([len(top[0] & found) / len(top[0]) for found in top[1:]])
            print(f"| {method} |", *(f"{mean(column):.3f} |" for column in zip(*shares, strict=True)), flush=True)
        await db.close()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.recall.approximate", description=__doc__)
    parser.add_argument("folder", type=Path, help="LoCoMo conversations, one JSON file each")
    parser.add_argument("--passages", type=int, default=100_000)
    parser.add_argument("--questions", type=int, default=50)
    options = parser.parse_args()
    conversations = locomo.read(options.folder)
    with stack() as running:
        asyncio.run(measure(create_index(running.servers), conversations, options.passages, options.questions))


main()
