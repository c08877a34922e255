"""RQ jobs and their supervision."""
