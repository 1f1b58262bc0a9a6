"""The few words that a list has for a time or a price."""

import time

_UNITS = (("d", 24 * 60 * 60), ("h", 60 * 60), ("min", 60))


def age(moment: float) -> str:
    seconds = time.time() - moment
    return next((f"{seconds // size:.0f} {unit} ago" for unit, size in _UNITS if seconds >= size), "just now")


def dollars(amount: float, unpriced_calls: int = 0) -> str:
    if unpriced_calls:
        return f"≥ ${amount:,.2f}" if amount else "unknown"
    return "< $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"
