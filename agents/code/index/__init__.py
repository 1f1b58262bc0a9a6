"""The symbols and terms of each file in a tree, read on demand and cached by blob id."""
