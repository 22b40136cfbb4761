"""Users' files: read as the records of a topic, and scored without a broker."""
