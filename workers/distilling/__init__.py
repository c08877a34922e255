"""Taking what waits for the language model to it, a window at a time, and logging the facts that come back."""
