"""The one file aggregate: memory files, path files, notes and documents."""
