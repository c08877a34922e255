"""Every retained version of every file."""
