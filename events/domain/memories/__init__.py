"""Memories, which the path-files API calls facts."""
