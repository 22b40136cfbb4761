"""The steps of serving, joining and learning. No I/O, and a clock only to time them."""
