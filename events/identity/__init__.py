"""Accounts, workspaces and keys: ordinary tables, not events."""
