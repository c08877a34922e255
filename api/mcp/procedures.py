"""Finding and reading procedures. The key alone decides which are seen."""

from pydantic import Field

from api.mcp.tool import Offset, Tool, line, page_of_text, withheld
from events.text.screen import MARKER
from memfold_client import AsyncMemory
from memfold_client.procedures import ProcedureSummary

HITS = 5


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
    personal = False

    id: str = Field(description="As find_procedure or search_memory gave it.")
    offset: Offset = 0

    async def run(self, memory: AsyncMemory) -> str:
        procedure = await memory.procedures.get(self.id)
        retired = "RETIRED, do not follow it. " * (procedure.status == "retired")
        includes = f"\n\nIt includes these procedures: {', '.join(procedure.includes)}" if procedure.includes else ""
        heading = f"[{retired}Version {procedure.version} of {_title(procedure)}]"
        return f"{heading}\n{page_of_text(procedure.content + includes, self.offset)}"


def _title(procedure: ProcedureSummary) -> str:
    marker = "" if procedure.verification == "approved" else MARKER
    return marker + line(" - ".join(filter(None, [procedure.name, procedure.description])))


TOOLS = (Find, Read)
