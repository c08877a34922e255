"""The encrypted, hash-chained log in Postgres, with its streams, feed, pending work and tasks."""
