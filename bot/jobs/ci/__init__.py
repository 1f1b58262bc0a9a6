"""Failing checks. `routing` takes each event to the thread of its pull request, or of the default branch."""
