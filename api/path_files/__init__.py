"""The path-files API, as the `geniffy` SDK calls it."""
