"""An application's topics: making them, checking them, and deleting old records."""
