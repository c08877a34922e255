"""Speed beside the usual designs: `python -m bench.speed`."""
