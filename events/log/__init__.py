"""The encrypted, hash-chained log: appending to it, folding it, pruning and erasing it."""
