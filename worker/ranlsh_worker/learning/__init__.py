"""The log of examples, the model that follows from it, and its checkpoints."""
