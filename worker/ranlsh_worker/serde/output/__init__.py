"""Records out: predictions and their schemas."""
