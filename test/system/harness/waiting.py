"""Polling with a deadline, which is how the tests wait for anything to happen."""

import time


def wait_until(condition, what=None, timeout=60, ignore=()):
    """Returns the first true value of condition(). Exceptions in `ignore` count as false."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while True:
        try:
            if last := condition():
                return last
        except ignore as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or 'a condition'}; last: {last!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
