"""Finds the commit that broke a test, or that fixed it. No model takes part."""
