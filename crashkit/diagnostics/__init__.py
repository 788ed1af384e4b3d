"""The checks for failures that are not compiler crashes."""
