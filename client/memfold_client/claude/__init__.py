"""Claude's memory tool, on a subject's path files under /memories. It needs the extra `claude`."""

from anthropic.tools import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
from anthropic.types.beta import BetaCacheControlEphemeralParam

from memfold_client._drivers import Async, Sync
from memfold_client.claude._commands import Commands
from memfold_client.memory import AsyncMemory, Memory

__all__ = ["AsyncMemoryTool", "MemoryTool"]


class MemoryTool(Commands[Sync], BetaAbstractMemoryTool):
    """Pass it in the `tools` of `Anthropic().beta.messages.tool_runner`. Any number may share one subject's files."""

    def __init__(self, memory: Memory, *, cache_control: BetaCacheControlEphemeralParam | None = None) -> None:
        if not isinstance(memory, Memory):
            raise TypeError("MemoryTool takes a Memory. For an AsyncMemory, use AsyncMemoryTool.")
        Commands.__init__(self, memory.paths)
        BetaAbstractMemoryTool.__init__(self, cache_control=cache_control)


class AsyncMemoryTool(Commands[Async], BetaAsyncAbstractMemoryTool):
    """`MemoryTool` for `AsyncAnthropic`."""

    def __init__(self, memory: AsyncMemory, *, cache_control: BetaCacheControlEphemeralParam | None = None) -> None:
        if not isinstance(memory, AsyncMemory):
            raise TypeError("AsyncMemoryTool takes an AsyncMemory. For a Memory, use MemoryTool.")
        Commands.__init__(self, memory.paths)
        BetaAsyncAbstractMemoryTool.__init__(self, cache_control=cache_control)
