"""The path-files API's spaces, the sources in them, and the facts that those teach."""
