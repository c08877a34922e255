"""`memfold import --from mem0`."""
