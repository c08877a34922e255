"""Telling other programs of changes, of items that wait for review, and of failed tasks."""
