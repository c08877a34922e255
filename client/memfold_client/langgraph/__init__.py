"""A LangGraph store on a subject's memory files. It needs the extra `langgraph`."""

from memfold_client.langgraph._store import MemfoldStore

__all__ = ["MemfoldStore"]
