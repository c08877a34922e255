"""Messages as they were sent: what memories are learned from."""
