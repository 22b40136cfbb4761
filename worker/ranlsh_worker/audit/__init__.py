"""Looking into the past of the model, and changing it, from outside its workers."""
