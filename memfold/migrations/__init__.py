"""The ordered series of SQL migrations, and applying it."""
