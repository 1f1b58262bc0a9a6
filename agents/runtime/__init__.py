"""What agents work with in a run: its context and budget, the shared tools, and the targets of feedback."""
