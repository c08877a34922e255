"""The use cases. Each loads streams, has the domain decide, and appends."""
