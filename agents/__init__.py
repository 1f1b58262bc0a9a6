"""The repair engine: agents, sandbox and evidence. It knows nothing of GitHub."""
