"""Everything that talks to Kafka. `loop` is the place to start reading."""
