"""Ranks the files and functions that a task is likely about, with no model."""
