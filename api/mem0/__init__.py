"""mem0's hosted API, under /mem0, over the Memory API's memories."""
