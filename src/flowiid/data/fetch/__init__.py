"""Downloads datasets."""
