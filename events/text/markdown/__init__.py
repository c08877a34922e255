"""Pure rules for text. Content is valid UTF-8, offsets count bytes, and only LF ends a line."""
