"""`ranlsh serve`: predictions and labels over HTTP."""
