"""The index's rows for a chat, made by the server's own code but without a database."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID, uuid5

import numpy as np

from bench.recall.labelled import Chat, Message
from projections.search import store
from projections.search.candidates import Detail, Row
from projections.search.chunking import passages
from projections.search.corrections import Reading
from projections.search.cues import asking_share, tells_time
from projections.search.embedding import DEFAULT_MODEL, load_embedder
from projections.search.entries import Entry, Passage
from projections.search.fitted import Fitted, Sense
from workers.extraction import verbatim
from workers.extraction.model import Turn

_NOWHERE = UUID(int=0)


class Vectors:
    """The default model's, kept in a temporary file from one run to the next."""

    _FILE = Path(tempfile.gettempdir()) / "memfold-bench-vectors.npz"

    def __init__(self) -> None:
        self._known: dict[bytes, np.ndarray] = {}
        if self._FILE.exists():
            with np.load(self._FILE) as kept:
                self._known = dict(zip(map(bytes, kept["digests"]), kept["vectors"], strict=True))

    def __getitem__(self, text: str) -> np.ndarray:
        digest = Passage(text, 0).digest
        if digest not in self._known:
            self._known[digest] = load_embedder(DEFAULT_MODEL).embed_query(text)
        return self._known[digest]

    def keep(self) -> None:
        np.savez(self._FILE, digests=np.array(list(self._known), "V16"), vectors=np.array(list(self._known.values())))


@dataclass(frozen=True)
class Piece:
    """A passage of a memory."""

    message: Message
    entry: Entry
    passage: Passage
    vector: np.ndarray
    words: Counter[str]


def pieces_of(chat: Chat, vectors: Vectors) -> list[Piece]:
    pieces = []
    for number, (message, text) in enumerate(_memories(chat)):
        entry = Entry(
            _NOWHERE,
            uuid5(_NOWHERE, str(number)),
            "memory",
            "default",
            chat.name,
            text,
            said_at=message.said_at,
            thread=message.session,
            position=message.position,
            role="assistant" if message.role == "assistant" else "",
        )
        for passage in passages(entry, load_embedder(DEFAULT_MODEL)):
            vector = vectors[passage.embedded_text]
            pieces.append(Piece(message, entry, passage, vector, store.words_of(entry, passage)))
    return pieces


def _memories(chat: Chat) -> Iterator[tuple[Message, str]]:
    for messages in chat.sessions.values():
        turns = [Turn(message.id, message.role, message.content, "", message.said_at) for message in messages]
        replies = (reply for turn in turns if turn.role == "assistant" for reply in verbatim.from_reply(turn))
        for statement in (*verbatim.from_turns(turns, roles=["user"]), *replies):
            yield chat.by_id[statement.turns[0]], statement.text


class Indexed:
    """Pieces as a search of this sense reads them."""

    def __init__(self, pieces: Sequence[Piece], sense: Sense, models: Fitted) -> None:
        self.pieces, self.details, self._rows = pieces, [], []
        self._vectors = np.array([piece.vector for piece in pieces])
        threads = {thread: number for number, thread in enumerate({p.entry.thread: 0 for p in pieces}, 1)}
        for piece in pieces:
            entry, text, vector = piece.entry, piece.passage.text, store.as_vector(piece.vector)
            guesses = store.guesses_of(entry, piece.passage, vector if sense is Sense.KNOWN_MODEL else None, models)
            self.details.append(
                Detail("memory", "", "", text.encode(), 0, vector, 0, guesses["notability"], Reading(text))
            )
            self._rows.append(
                Row(
                    stream=entry.stream.bytes,
                    key=b"",
                    matched="",
                    length=piece.words.total(),
                    similarity=None,
                    asking=asking_share(text),
                    tells_time=tells_time(text),
                    speaker="",
                    said_at=piece.message.said_at.timestamp(),
                    thread=threads[entry.thread],
                    position=entry.position,
                    assistant=entry.role == "assistant",
                    told=guesses["told"],
                    traits=guesses["traits"],
                )
            )

    def rows(self, terms: Sequence[str] = (), vector: np.ndarray | None = None) -> list[Row]:
        cosines = [None] * len(self._rows) if vector is None else (self._vectors @ vector).tolist()
        return [
            row._replace(
                matched=" ".join(f"'{t}':{piece.words[t]}" for t in terms if t in piece.words), similarity=cosine
            )
            for row, piece, cosine in zip(self._rows, self.pieces, cosines, strict=True)
        ]
