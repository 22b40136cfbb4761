"""The steps of a shared model: serve, route, join and learn."""
