"""Taking data out of a workspace: erasing a subject, and exporting and importing."""
