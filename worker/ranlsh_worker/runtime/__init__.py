"""The worker as a process: its loop, its group, and restoring and committing its tasks."""
