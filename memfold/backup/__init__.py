"""Backing an installation up to one file, and restoring it."""
