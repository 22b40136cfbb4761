"""`ranlsh demo`: its jobs and what it shows."""
