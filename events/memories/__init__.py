"""Memories, and the messages they are learned from."""
