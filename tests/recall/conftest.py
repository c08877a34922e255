from tests.memories.conftest import person

__all__ = ["person"]
