"""The operator's settings, a repository's `remend.yml`, and the objects that are built from them."""
