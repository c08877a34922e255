"""Procedures: ways of working, versioned and reviewed."""
