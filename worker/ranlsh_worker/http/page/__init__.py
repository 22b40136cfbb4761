"""The page on which people watch, label and ask why. Its files are in static/."""
