"""The metrics that take more than counting: the quality served, and the health of the fields."""
