"""Turning an export's records into drafts. Each item gets a new key and hash chain, and keeps its ids and times."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any
from uuid import UUID

from pydantic import AwareDatetime, BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError

from events.domain.files.blame import Blame, Origin, split_lines
from events.domain.files.model import File
from events.domain.model import FILE_KINDS, MAX_ID_CHARACTERS, OWNER, Actor, ById, Kind, State, subject_id, subject_type
from events.domain.registry import RULES
from events.domain.review import Reviewed
from events.errors import Invalid, MemfoldError
from events.store.codec import FIRST_LINK, Envelope, adapter, seal_state
from events.store.draft import Draft
from events.store.head import Head
from events.store.transaction import Transaction
from events.transfer import records
from events.transfer.archive import Line, Record
from events.transfer.screening import Screening

BYTES_A_STEP = 8 * 2**20
EVENT_OVERHEAD_BYTES = 4096
CLOCK_SKEW = timedelta(hours=1)
NO_DIGEST = bytes(32)


class _ItemLine(BaseModel):
    id: UUID
    kind: Kind
    learned_seq: NonNegativeInt
    rejections: list[Annotated[str, Field(pattern="^[0-9a-f]{32}$")]]


class _BaseLine(BaseModel):
    id: UUID
    events: PositiveInt
    schema_: int = Field(1, alias="schema")
    state: Record
    blame: Record | None


class _EventLine(BaseModel):
    id: UUID
    version: PositiveInt
    at: AwareDatetime
    task: UUID
    schema_: int = Field(alias="schema")
    type: str
    partition: str
    subject: str
    key_id: str
    principal: str
    data: Record | None


@dataclass
class Loaded:
    line: _ItemLine
    base: State | None = None
    base_seq: int = 0
    blame: Blame | None = None
    head: Head[Any] | None = field(default=None, repr=False)

    @property
    def row(self) -> dict[str, Any]:
        """What the log keeps of it besides what an append writes."""
        assert self.head is not None
        return {
            "stream": self.line.id,
            "base_seq": self.base_seq,
            "base_version": self.base.version if self.base else 0,
            "learned_seq": min(self.line.learned_seq, self.head.seq),
            "rejections": [bytes.fromhex(digest) for digest in self.line.rejections],
        }


class Loader:
    """With a `screening`, the import is a key's."""

    def __init__(self, tx: Transaction, screening: Screening | None) -> None:
        self._tx = tx
        self._screening = screening
        self._item: Loaded | None = None
        self._finished: list[dict[str, Any]] = []
        self._weight = 0
        self._latest = datetime.now(UTC) + CLOCK_SKEW
        self.counts = Counter[Kind]()

    def steps(self, lines: Iterable[Line]) -> Iterator[list[dict[str, Any]]]:
        """Pauses whenever the transaction should be flushed, with the rows of the items that it finishes."""
        for number, record in lines:
            try:
                if record.get("record") in ("item", "end"):
                    self._finish()
                # Never before a verdict, which may be dropped: an item's last draft carries its task.
                if self._weight >= BYTES_A_STEP and record.get("type") != Reviewed.type:
                    yield self._finished
                    self._finished, self._weight = [], 0
                self._take(record)
            except (MemfoldError, ValueError, LookupError, TypeError, AttributeError, AssertionError) as error:
                raise Invalid(f"Line {number} of the export cannot be imported: {_cause(error)}.") from None
        yield self._finished

    def _take(self, record: Record) -> None:
        match record["record"]:
            case "item":
                self._item = Loaded(_ItemLine.model_validate(record))
                if self._draft(self._item).head:  # one from an earlier step is for the database to refuse
                    raise ValueError("its item is in the file twice")
                if self._screening:
                    self._item.line.rejections = []
            case "base":
                self._base(_BaseLine.model_validate(record))
            case "event":
                self._event(_EventLine.model_validate(record))
            case "header" | "end":
                pass
            case _:
                raise ValueError("this memfold knows no such record")

    def _current(self, id_: UUID, fields: Record) -> Loaded:
        if self._item is None or self._item.line.id != id_:
            raise ValueError("it does not follow the line of its item")
        if _holds_nul({**fields, "content": ""} if self._item.line.kind in FILE_KINDS else fields):
            raise ValueError("only a file's text may hold U+0000")
        return self._item

    def _draft(self, item: Loaded) -> Draft:
        return self._tx.draft(ById(self._tx.workspace, item.line.kind, item.line.id), item.head)

    def _base(self, line: _BaseLine) -> None:
        item = self._current(line.id, line.state)
        if item.head or item.base or RULES[item.line.kind].keeps_every_version:
            raise ValueError("no base belongs here")
        state, blame = records.load_base(item.line.kind, line.schema_, line.state, line.blame)
        _check(item.line.kind, state)
        item.base, item.base_seq = (
            self._screening.base(item.line.kind, state) if self._screening else state,
            line.events,
        )
        if isinstance(state, File):
            item.blame = adapter(Blame).validate_python(blame) if blame else _by_one_write(state)

    def _event(self, line: _EventLine) -> None:
        item = self._current(line.id, line.data or {})
        if line.at > self._latest:
            raise ValueError("its time is in the future")
        # Whatever the file says, the log shows which key brought it in.
        actor = Actor(line.principal, self._tx.actor.key_id if self._screening else line.key_id)
        if (line.data is None) != ((item.head.seq if item.head else 0) < item.base_seq):
            raise ValueError("events have data if, and only if, they come after their item's base")
        if line.data is None:
            self._pruned(item, line, actor)
            return
        before = item.head.state if item.head else None
        event = records.load_event(item.line.kind, line.type, line.schema_, line.data, before)
        if kept := self._screening.event(item.line.kind, str(line.id), event, before) if self._screening else event:
            draft = self._draft(item)
            item.head = draft.add([kept], actor, line.task, task_part=None, at=line.at.astimezone(UTC))
            _check(item.line.kind, item.head.state)
            self._weight += len(draft.events[-1]["payload"]) + EVENT_OVERHEAD_BYTES

    def _pruned(self, item: Loaded, line: _EventLine, actor: Actor) -> None:
        """Only its envelope is left. Until the last of these, the head holds the base's state ahead of time."""
        assert item.base is not None
        draft, last = self._draft(item), item.head
        workspace, kind, stream = draft.address
        seq, at = (last.seq + 1, max(line.at, last.at)) if last else (1, line.at)
        is_last = seq == item.base_seq
        if (
            line.type not in RULES[kind].aggregate.events
            or line.version > seq
            or (is_last and line.version != item.base.version)
        ):
            raise ValueError("its type or version does not fit its item")
        scope = line.partition, line.subject
        envelope = Envelope(
            seq, line.version, at, line.task, line.schema_, line.type, *scope, actor.key_id, actor.principal, NO_DIGEST
        )
        chain = envelope.chained(workspace, stream, last.hash if last else FIRST_LINK)
        draft.events.append({**envelope._asdict(), "hash": chain, "payload": None})
        if is_last:
            draft.snapshots.append({"seq": seq, "payload": seal_state(draft.key, seq, item.base, item.blame)})
        item.head = draft.head = Head(workspace, stream, kind, draft.key, item.base, seq, chain, at, line.task)
        self._weight += EVENT_OVERHEAD_BYTES

    def _finish(self) -> None:
        if (item := self._item) is None:
            return
        if item.head is None or item.head.seq < item.base_seq:
            raise ValueError("the item before it lacks events")
        self._draft(item).tasks.append({"id": self._tx.task, "part": self._tx.next_task_part(), "seq": item.head.seq})
        self._finished.append(item.row)
        self._weight += item.head.state.weight
        self.counts[item.line.kind] += 1
        self._item = None


def _by_one_write(file: File) -> Blame:
    origin = Origin(file.version, file.author, file.principal, file.updated_at)
    return Blame(file.version, (file.version,) * len(split_lines(file.content)), (origin,))


def _check(kind: Kind, state: State) -> None:
    """Hold it to the limits that the routes set."""
    place = state.place
    is_subject = subject_type(place.subject) in ("user", "agent") and subject_id(place.subject)
    if not (is_subject or place.subject == OWNER):
        raise ValueError("its subject is neither a user nor an agent")
    if max(len(subject_id(place.subject) or ""), len(place.partition)) > MAX_ID_CHARACTERS:
        raise ValueError(f"its subject or partition is longer than {MAX_ID_CHARACTERS} characters")
    if check := RULES[kind].check:
        check(state)
    _ = state.links


def _holds_nul(value: Any) -> bool:
    if isinstance(value, dict):
        return _holds_nul([*value, *value.values()])
    return any(map(_holds_nul, value)) if isinstance(value, list) else isinstance(value, str) and "\0" in value


def _cause(error: Exception) -> str:
    match error:
        case ValidationError():
            problem = error.errors()[0]
            return f"{'.'.join(str(step)[:80] for step in problem['loc'])}: {problem['msg']}"
        case UnicodeError():
            return "its text is not UTF-8"
        case KeyError():
            return f"it lacks {error}"
        case MemfoldError() | ValueError():
            return str(error).rstrip(".")
    return "it does not fit the lines before it"
