"""How often search finds what was asked for: `python -m bench.recall`."""
