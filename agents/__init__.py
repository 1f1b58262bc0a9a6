"""The repair. It knows nothing of GitHub."""
