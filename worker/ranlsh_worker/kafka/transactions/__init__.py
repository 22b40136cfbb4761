"""Writing exactly once: transactions, the progress that they store, and their repair."""
