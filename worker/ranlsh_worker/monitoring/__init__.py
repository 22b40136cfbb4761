"""Groups of metrics: the quality served, the health of the fields, tasks, and a shared model."""
