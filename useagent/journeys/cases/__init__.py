"""The matrix, by subject."""
