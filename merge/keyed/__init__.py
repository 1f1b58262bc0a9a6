"""Merges files that are lists of entries with keys: data files, manifests and changelogs."""
