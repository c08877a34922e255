"""The search index: what is indexed, how it is stored and how it is ranked."""
