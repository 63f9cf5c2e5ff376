"""A claim that is renewed in the background until it is ended or lost."""

import contextlib
import threading
import time
from collections.abc import Callable

from ._client import ApiError, Json, Write

Send = Callable[[Write, threading.Event | None], Json]


class Lease:
    """Raises ApiError with ALREADY_CLAIMED if another copy has the task."""

    def __init__(
        self, send: Send, field: str, seconds: float | None, on_lost: Callable[[], None]
    ) -> None:
        asked = time.monotonic()
        claimed = send(Write(op="claim", field=field, lease_seconds=seconds), None)
        self.field = field
        self.token: int = claimed["version"]
        self._send = send
        self._on_lost = on_lost
        self._seconds: float = claimed["lease_seconds"]
        # Counted from the request, by our own clock, so that we stop before the server gives the
        # task away, even when we cannot hear from it.
        self._deadline = asked + self._seconds
        self._ended = threading.Event()
        for work in (self._renew, self._expire):
            threading.Thread(target=work, daemon=True).start()

    def end(self) -> None:
        self._ended.set()

    def release(self) -> None:
        """A release that fails costs only the rest of the lease."""
        self.end()
        with contextlib.suppress(ApiError):
            self._send(Write(op="release", field=self.field, expected_version=self.token), None)

    def _lose(self) -> None:
        if not self._ended.is_set():
            self._on_lost()

    def _expire(self) -> None:
        while (left := self._deadline - time.monotonic()) > 0:
            if self._ended.wait(left):
                return
        self._lose()

    def _renew(self) -> None:
        renewal = Write(op="renew", field=self.field, expected_version=self.token)
        try:
            while not self._ended.wait(max(0, self._deadline - time.monotonic()) / 3):
                asked = time.monotonic()
                self._send(renewal, self._ended)
                self._deadline = asked + self._seconds
        except ApiError:
            self._lose()
