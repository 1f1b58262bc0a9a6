"""The search and read tools that a model is offered."""
