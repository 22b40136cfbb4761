"""Where records wait for their labels, and become examples."""
