"""Putting off Ctrl-C and SIGTERM until the run has been saved."""

import signal
import threading
from types import FrameType
from typing import Any, Self

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupts:
    """Notes a signal in `received`, and delivers it when the block ends. If `impatient`, a second one acts at once."""

    def __init__(self, impatient: bool) -> None:
        self.impatient, self.received = impatient, 0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other may handle signals
            self._previous = {number: signal.signal(number, self._note) for number in _SIGNALS}
        return self

    def _note(self, number: int, _: FrameType | None) -> None:
        self.received = number
        if self.impatient:
            self._restore()

    def _restore(self) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._restore()
        if self.received and error is None:
            signal.raise_signal(self.received)
            raise KeyboardInterrupt  # the program's own handler let it pass, but the run is not finished
