"""The current version of every item, for listing, counting and grep."""
