"""The Memory API and memfold's own routes, under `/api/v2`."""
