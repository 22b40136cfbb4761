"""Looking into the past of a shared model, and changing it, from outside its workers."""
