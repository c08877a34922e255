"""Pure rules: each kind of stream's events, state, `decide` and `evolve`. No I/O, clock or randomness."""
