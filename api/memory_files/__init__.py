"""The Memory Files API, as the `aether-ai` SDK speaks it."""
