"""What an operator sees: metrics, heartbeats, and the list of runs."""
