"""Procedures: versioned ways of working."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from memfold_client._drivers import Items, Mode, Steps, listing, operation
from memfold_client._parsing import parse
from memfold_client._session import Resource
from memfold_client.memories import Availability, Verification
from memfold_client.tasks import Write

Visibility = Literal["private", "team"]


@dataclass(frozen=True, kw_only=True)
class ProcedureSummary:
    procedure_id: str
    name: str
    description: str
    version: int
    pending_version: int | None
    status: Literal["active", "retired"]
    visibility: Visibility
    verification: Verification
    availability: Availability
    owner_agent_id: str | None
    user_id: str | None
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True, kw_only=True)
class Procedure(ProcedureSummary):
    content: str
    includes: list[str]


@dataclass(frozen=True, kw_only=True)
class ProcedureWrite(Procedure, Write[Mode]):
    pass


@dataclass(frozen=True, kw_only=True)
class ProcedureVersion:
    version: int
    name: str
    description: str
    content: str
    includes: list[str]
    reason: str | None
    verification: Verification
    written_by: str
    created_at: datetime


@dataclass(frozen=True, kw_only=True)
class ProcedureHit:
    procedure: ProcedureSummary
    score: float
    excerpt: str  # escaped HTML, with <mark> around the words that matched


@dataclass(frozen=True, kw_only=True)
class ProcedureHits:
    hits: list[ProcedureHit]
    withheld_count: int


class Procedures(Resource[Mode]):
    """The key decides who owns a procedure and which are seen, whatever subject the `Memory` names."""

    @operation
    def create(
        self,
        name: str,
        content: str,
        *,
        description: str | None = None,
        visibility: Visibility = "private",
        includes: Sequence[str] | None = None,
        reason: str | None = None,
    ) -> Steps[ProcedureWrite[Mode]]:
        """Only a key bound to an agent can make a private one; others pass `visibility="team"`."""
        self._scope.refuse_partition("Procedures")
        wording = {"name": name, "content": content, "description": description, "includes": includes}
        return self._write("create", **wording, visibility=visibility, reason=reason)

    @operation
    def update(
        self,
        procedure_id: str,
        *,
        expected_version: int,
        name: str | None = None,
        content: str | None = None,
        description: str | None = None,
        visibility: Visibility | None = None,
        includes: Sequence[str] | None = None,
        reason: str | None = None,
    ) -> Steps[ProcedureWrite[Mode]]:
        """Append a version. `expected_version` is the `pending_version` if there is one, else the `version`."""
        wording = {"name": name, "content": content, "description": description, "includes": includes}
        target = {"procedure_id": procedure_id, "expected_version": expected_version}
        return self._write("update", **target, **wording, visibility=visibility, reason=reason)

    @operation
    def retire(self, procedure_id: str) -> Steps[ProcedureWrite[Mode]]:
        """Take it out of listing and search for good."""
        return self._write("retire", procedure_id=procedure_id)

    @operation
    def get(self, procedure_id: str) -> Steps[Procedure]:
        reply = yield from self._session.v2("procedures/get", {"procedure_id": procedure_id})
        return parse(Procedure, reply["procedure"])

    @operation
    def search(self, query: str, *, limit: int = 10) -> Steps[ProcedureHits]:
        reply = yield from self._session.v2("procedures/search", {"query": query, "top_k": limit})
        return parse(ProcedureHits, reply)

    @listing
    def list(self) -> Items[ProcedureSummary]:
        """The active ones, newest first."""
        return self._session.v2_pages(ProcedureSummary, "procedures/list", {})

    @listing
    def versions(self, procedure_id: str) -> Items[ProcedureVersion]:
        """Newest first."""
        return self._session.v2_pages(ProcedureVersion, "procedures/history", {"procedure_id": procedure_id})

    def _write(self, verb: str, **body: Any) -> Steps[ProcedureWrite[Mode]]:
        reply = yield from self._session.v2(f"procedures/{verb}", body)
        return parse(ProcedureWrite, reply | reply["procedure"], _session=self._session)
