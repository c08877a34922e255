"""The optional language model: reaching it, what it is asked, and how its replies are read."""
