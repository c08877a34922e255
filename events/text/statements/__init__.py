"""Cutting text into statements. Memories rest on them, so both learning and serving must know the cuts."""
