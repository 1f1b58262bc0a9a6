"""The agents, each in a module with its prompt template beside it, and the helpers that they share."""
