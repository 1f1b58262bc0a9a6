"""Runs Remend on a user's own clone. The command line, ACP and MCP are front ends to this package.

Nothing here prints, and every function blocks. A front end passes a `Caller` to follow or cancel the work.
"""
