"""The fault run: clients write while processes are killed, and a checker accounts for every write."""
