"""Stage 1, what to run: finds a repository's projects and their test and check commands."""
