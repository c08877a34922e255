"""The dashboard: pages for a signed-in person, drawn on the server from the use cases that the APIs call."""
