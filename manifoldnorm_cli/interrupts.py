"""Stopping on Ctrl-C and SIGTERM.

Every file is written atomically, so a command may stop at any point. It stops at once, since a
scheduler allows seconds and an epoch may take minutes.
"""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_received: list[int] = []


class Stopped(BaseException):
    """A signal asked for a stop. Not an `Exception`, so that it ends a whole sweep."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.signal = number


@contextmanager
def stop_on_signals() -> Iterator[None]:
    """Turns SIGINT and SIGTERM into `Stopped`."""

    def stop(number: int, frame: FrameType | None) -> None:
        _received.append(number)
        raise Stopped(number)

    previous = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    except Exception:
        raise_if_stopped()  # an import that is cut short fails with an error of its own
        raise
    finally:
        _received.clear()
        for number, handler in previous.items():
            signal.signal(number, handler)


def raise_if_stopped() -> None:
    """Raises again a stop that Python dropped, as it does inside a finaliser or a C callback."""
    if _received:
        raise Stopped(_received[0])
