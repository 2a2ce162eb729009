"""Graceful shutdown of the training loop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def defer_stop_signals() -> Iterator[threading.Event]:
    """Yield an event that SIGINT or SIGTERM sets. A SIGINT after that goes to the original handler."""
    stop_event = threading.Event()
    is_main_thread = threading.current_thread() is threading.main_thread()
    signal_numbers = (signal.SIGINT, signal.SIGTERM) if is_main_thread else ()
    original_handlers = {number: signal.getsignal(number) for number in signal_numbers}

    def request_stop(*_: object) -> None:
        stop_event.set()
        signal.signal(signal.SIGINT, original_handlers[signal.SIGINT])

    for number in signal_numbers:
        signal.signal(number, request_stop)
    try:
        yield stop_event
    finally:
        for number, handler in original_handlers.items():
            signal.signal(number, handler)
