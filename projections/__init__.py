"""The read side: each read model with its tables, its `apply` and its queries."""
