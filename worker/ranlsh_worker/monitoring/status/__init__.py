"""Whether an application is well: what workers report through Kafka, and what it adds up to."""
