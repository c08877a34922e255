"""What the read models make of each kind of stream."""
