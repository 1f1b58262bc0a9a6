"""`remend acp`: Remend in an editor, over the Agent Client Protocol."""
