"""The GitHub App and the command line."""
