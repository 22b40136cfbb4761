"""What a task keeps: snapshots and the label stores."""
