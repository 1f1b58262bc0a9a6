"""The files that agents work on: trees in git, and checkouts of them for commands to run in."""
