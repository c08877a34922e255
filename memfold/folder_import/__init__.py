"""Loading a folder of markdown through the API."""
