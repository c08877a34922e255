"""MCP. Its tools call the other APIs through the client, so every rule of theirs holds here."""
