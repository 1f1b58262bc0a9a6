"""How a repository wants its changes made: instructions for agents, commit titles and formatters."""
