"""HTTP: authenticate, parse, call, map errors."""
