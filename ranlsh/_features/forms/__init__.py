"""Values that hold more than they seem to: structure in text, dates, lists of names and values."""
