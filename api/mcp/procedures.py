"""Finding, reading and proposing procedures. The key alone decides which are seen."""

from pydantic import Field

from api.mcp.tool import Offset, Tool, line, page_of_text, withheld
from events.domain.access import Verb
from events.text.screen import MARKER
from memfold_client import AsyncMemory, InvalidRequestError
from memfold_client.procedures import ProcedureSummary

HITS = 5
IF_MISSING = "Call find_procedure and use an id that it gives."


class Find(Tool):
    """Find stored step-by-step procedures for a task. Read one with read_procedure before following it."""

    tool_name = "find_procedure"
    personal = False

    query: str = Field(description="The task, in a few words.")

    async def run(self, memory: AsyncMemory) -> str:
        found = await memory.procedures.search(self.query, limit=HITS)
        rows = [f"{hit.procedure.procedure_id}: {_title(hit.procedure)}" for hit in found.hits]
        return ("\n".join(rows) or "No procedure found.") + withheld(found.withheld_count)


class Read(Tool):
    """Read a procedure."""

    tool_name = "read_procedure"
    if_missing = IF_MISSING
    personal = False

    id: str = Field(description="As find_procedure or search_memory gave it.")
    offset: Offset = 0

    async def run(self, memory: AsyncMemory) -> str:
        procedure = await memory.procedures.get(self.id)
        retired = "RETIRED, do not follow it. " * (procedure.status == "retired")
        includes = f"\n\nIt includes these procedures: {', '.join(procedure.includes)}" if procedure.includes else ""
        heading = f"[{retired}Version {procedure.version} of {_title(procedure)}]"
        return f"{heading}\n{page_of_text(procedure.content + includes, self.offset)}"


class Propose(Tool):
    """Propose a step-by-step procedure for the team, or a new version of one. A person reviews it."""

    tool_name = "propose_procedure"
    verb = Verb.WRITE
    personal = False
    if_missing = IF_MISSING

    name: str
    steps: str = Field(description="The whole procedure, in markdown.")
    description: str = Field("", description="When to use it.")
    id: str = Field("", description="Of the procedure that this revises.")
    version: int = Field(0, ge=0, description="With id: the version that you read.")

    async def run(self, memory: AsyncMemory) -> str:
        procedures, description = memory.procedures, self.description or None
        if not self.id:
            made = await procedures.create(self.name, self.steps, description=description, visibility="team")
        elif self.version:
            made = await procedures.update(
                self.id, expected_version=self.version, name=self.name, content=self.steps, description=description
            )
        else:
            raise InvalidRequestError("version: give the version that read_procedure showed.")
        if made.pending_version:
            return (
                f"Proposed as version {made.pending_version}. Version {made.version} is served until a person approves."
            )
        served = "It is withheld" if made.availability == "withheld" else f"It is served as {MARKER.strip()}"
        return f"{made.procedure_id} is at version {made.version}. {served} until a person approves it."


def _title(procedure: ProcedureSummary) -> str:
    marker = "" if procedure.verification == "approved" else MARKER
    return marker + line(" - ".join(filter(None, [procedure.name, procedure.description])))


TOOLS = (Find, Read, Propose)
