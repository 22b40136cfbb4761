"""The shared model on Kafka: its three kinds of task, its copy of the model, and its history."""
