"""The steps of serving, joining and learning. Nothing here does I/O or tells the time."""
