"""Benchmarks. They run the real processes, through the harness that the tests use."""
