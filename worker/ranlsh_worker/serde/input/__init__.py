"""Records in: from bytes to a batch of ids, features and labels."""
