"""The write side: event types, the log and the rules of each kind of stream."""
