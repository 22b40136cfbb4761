"""From messy, named values to a batch of dense columns and sparse terms."""
