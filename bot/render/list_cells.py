"""Formats times and prices for the list of runs."""

import time

_UNITS = (("d", 24 * 60 * 60), ("h", 60 * 60), ("min", 60))


def age(moment: float) -> str:
    """How long ago a Unix time was, such as `3 h ago` or `just now`."""
    seconds = time.time() - moment
    for unit, size in _UNITS:
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return "just now"


def dollars(amount: float, unpriced_calls: int = 0) -> str:
    """Format a cost in dollars. With unpriced model calls, it is shown as a lower bound or as `unknown`."""
    if unpriced_calls:
        return f"≥ ${amount:,.2f}" if amount else "unknown"
    return "< $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"
