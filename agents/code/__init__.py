"""Reads and edits a repository's code: an index, search tools on top of it, and a ranking of likely files."""
