"""What records are wrapped in: Debezium, Kafka Connect and CloudEvents."""
