"""The code index, the read tools on top of it, and the hints that precede any model call."""
