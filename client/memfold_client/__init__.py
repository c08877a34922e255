"""The Python client for memfold."""
