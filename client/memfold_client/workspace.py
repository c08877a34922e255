"""Leaving, relearning, and a workspace's policy and usage."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import IO, Literal

from memfold_client._drivers import Mode, Steps, operation
from memfold_client._parsing import parse
from memfold_client._session import Resource, write_key
from memfold_client.errors import InvalidRequestError, TransportError
from memfold_client.tasks import Write

LONG_SECONDS = 3600  # an erasure or an import answers only when it is done
TAIL_BYTES = 4096


@dataclass(frozen=True, kw_only=True)
class Exported:
    items: dict[str, int]  # by kind
    withheld_count: int


@dataclass(frozen=True, kw_only=True)
class Imported(Write[Mode]):
    items: dict[str, int]
    verdicts_dropped: int


@dataclass(frozen=True, kw_only=True)
class Erased(Write[Mode]):
    erased: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class Allowance:
    use: Literal["writes", "retrievals"]
    limit: int
    period: str
    used: int | None
    resets_at: datetime


@dataclass(frozen=True, kw_only=True)
class ModelUsage:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True, kw_only=True)
class Usage:
    writes: int
    retrievals: int
    stored_bytes: int
    allowances: list[Allowance]
    language_model: ModelUsage = ModelUsage()


@dataclass(frozen=True, kw_only=True)
class Policy:
    hold_unverified: bool
    audit_access: bool
    write_allowance: int | None
    retrieval_allowance: int | None
    allowance_period: str
    remember_assistant: bool = True
    extraction_instructions: str = ""


@dataclass(frozen=True, kw_only=True)
class Relearning:
    dry_run: bool
    messages: int
    characters: int
    skipped: int
    task_id: str | None  # for `tasks.wait`; None in a dry run


class Workspace(Resource[Mode]):
    @operation
    def export(self, file: IO[bytes]) -> Steps[Exported]:
        """Write all that the key may read to `file`: of this subject and partition, if they are named.

        It is not retried once begun.
        """
        tail = b""

        def write(piece: bytes) -> None:
            nonlocal tail
            file.write(piece)
            tail = (tail + piece[-TAIL_BYTES:])[-TAIL_BYTES:]

        route, body = "/api/v2/workspace/export", self._scope.place
        yield from self._session.exchange("POST", route, body=body, repeatable=False, sink=write)
        last = tail.rstrip().rpartition(b"\n")[2]
        if not (last.startswith(b'{"record":"end"') and last.endswith(b"}")):  # a proxy may hide the break
            raise TransportError("The export was cut off before its end.")
        return parse(Exported, json.loads(last))

    @operation
    def import_(self, file: IO[bytes]) -> Steps[Imported[Mode]]:
        """Read an export, from the start of a seekable file, into the key's empty workspace: all of it or none."""
        if self._scope.entity or self._scope.partition:
            raise InvalidRequestError("An import fills a whole workspace: name no subject or partition.")
        route = "/api/v2/workspace/import"
        reply = yield from self._session.request("POST", route, source=file, repeatable=False, wait=LONG_SECONDS)
        return parse(Imported, reply["data"], _session=self._session)

    @operation
    def erase_subject(self, *, idempotency_key: str | None = None) -> Steps[Erased[Mode]]:
        """Hard-delete all that this user or agent has, in every API: in this partition or, if none is named, in all."""
        body = self._scope.place | {"idempotency_key": write_key(idempotency_key)}
        data = yield from self._session.v2("subjects/erase", body, wait=LONG_SECONDS)
        return parse(Erased, data, _session=self._session)

    @operation
    def relearn(self, *, dry_run: bool = False) -> Steps[Relearning]:
        """Have the language model read this subject's stored messages again or, with none named, everyone's."""
        self._scope.refuse_partition("Requests to relearn")
        body = {**self._scope.subject, "dry_run": dry_run}
        data = yield from self._session.v2("memory/relearn", body, wait=LONG_SECONDS)
        return parse(Relearning, data)

    @operation
    def policy(self) -> Steps[Policy]:
        """Only a signed-in person, or `memfold policy`, changes it."""
        return parse(Policy, (yield from self._session.v2("workspace/policy", {})))

    @operation
    def usage(self) -> Steps[Usage]:
        return parse(Usage, (yield from self._session.v2("workspace/usage", {})))
