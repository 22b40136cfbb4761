"""The model file, its versions and their migrations."""
