"""`remend mcp`: tools for other coding agents, over the Model Context Protocol. They need no model."""
