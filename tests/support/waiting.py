"""Waiting for another thread or process without guessing how long it takes."""

import time


def eventually(condition, seconds=60):
    """The first true value that `condition()` gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
    return value
