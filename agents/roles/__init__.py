"""The agents: one a module, with its prompt beside it."""
