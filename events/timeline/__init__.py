"""What only a log can give: history, reads of the past, blame, restore, roll back and the feed."""
