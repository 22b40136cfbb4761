"""Kafka itself: clients, topics and transactions. Nothing here knows of models."""
