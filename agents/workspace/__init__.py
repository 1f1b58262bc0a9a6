"""The files that agents work on, and the sandbox in which a repository's code runs."""
