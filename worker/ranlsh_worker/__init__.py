"""The Kafka worker and the command line. Not a library: nothing here is public."""
