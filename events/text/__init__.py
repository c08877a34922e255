"""Pure functions on text: markdown, splices, statements and the screen."""
