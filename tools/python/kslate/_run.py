"""The agent loop."""

import contextlib
import logging
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from ._agent import Agent, Post
from ._client import ApiError, Client, Filters, Json
from ._cycle import Cycle, Outcome, PremisesKeptMoving, Shift

GRACE_SECONDS = 5
MAX_BACK_OFF_SECONDS = 300

OnError = Callable[[Exception, str], None]


def _log_error(error: Exception, record: str) -> None:
    logging.getLogger("kslate").error("%s: %s", record, error, exc_info=error)


def run(
    agent: Agent,
    client: Client,
    *,
    class_name: str,
    filters: Filters | None = None,
    claim_field: str | None = None,
    lease_seconds: float | None = None,
    concurrency: int = 1,
    max_attempts: int = 5,
    stop: threading.Event | None = None,
    on_error: OnError = _log_error,
) -> None:
    """Works every matching record as it changes, until `stop` is set, or SIGINT or SIGTERM."""
    filters = filters or {}
    with _stopping(stop) as stopping:
        try:
            post = _post_of(agent, client, class_name, claim_field, filters, stopping)
            stopped = threading.Event()
            shift = Shift(post, client, filters, lease_seconds, max_attempts, stopping, stopped)
            _Scheduler(shift, class_name, concurrency, on_error).follow()
        except ApiError as error:
            # Told to stop while waiting for the server.
            if not (error.is_transient and stopping.is_set()):
                raise


def run_once(
    agent: Agent,
    client: Client,
    record: str,
    *,
    filters: Filters | None = None,
    claim_field: str | None = None,
    lease_seconds: float | None = None,
    max_attempts: int = 5,
) -> Outcome:
    """One cycle on one record, for an agent that something else triggers. A failure is raised."""
    class_name = record.split("/")[0]
    post = _post_of(agent, client, class_name, claim_field, filters or {}, None)
    _, position = client.call(f"/v1/records/{class_name}?limit=1")
    done = threading.Event()
    cycle = Cycle(
        Shift(post, client, filters or {}, lease_seconds, max_attempts, done, done), record
    )

    def observe() -> None:
        # Without the watch the cycle only loses its early warning.
        with contextlib.suppress(ApiError):
            for entry in client.watch(record, position, done):
                cycle.observe(entry)

    threading.Thread(target=observe, daemon=True).start()
    try:
        return cycle.run()
    finally:
        done.set()


@contextlib.contextmanager
def _stopping(stop: threading.Event | None) -> Iterator[threading.Event]:
    stopping = stop or threading.Event()
    own = stop is None and threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if own else ()

    def on_signal(*_: object) -> None:
        # From a thread, because the interrupted one may hold the event's lock.
        threading.Thread(target=stopping.set).start()

    earlier = {number: signal.signal(number, on_signal) for number in numbers}
    try:
        yield stopping
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _post_of(
    agent: Agent,
    client: Client,
    class_name: str,
    claim_field: str | None,
    filters: Filters,
    until: threading.Event | None,
) -> Post:
    """Finds at the start what would otherwise fail on every record, after the agent had acted."""
    identity = client.call("/v1/whoami", until=until)[0]["identity"]
    view = client.get_class(class_name, until)
    claims = [claim_field] if claim_field else []
    needs = {"read": [*agent.reads, *filters], "write": agent.writes, "claim": claims}
    for right, fields in needs.items():
        for field in fields:
            if field not in view["your_rights"][right]:
                raise ValueError(f"{class_name} has no field {field} that {identity} may {right}")
    return Post(agent, view["spec"], identity, claim_field)


@dataclass
class _Failure:
    count: int
    contended: bool
    timer: threading.Timer | None


class _Scheduler:
    """Turns changes into cycles: one at a time for a record, and a bounded number in all."""

    def __init__(self, shift: Shift, class_name: str, concurrency: int, on_error: OnError) -> None:
        self._shift = shift
        self._class_name = class_name
        self._on_error = on_error
        self._pool = ThreadPoolExecutor(concurrency, "kslate")
        self._lock = threading.RLock()
        self._waiting: set[str] = set()
        self._active: dict[str, Cycle] = {}
        # Records whose last cycle failed. While there is a timer, they rest.
        self._failed: dict[str, _Failure] = {}

    def follow(self) -> None:
        shift = self._shift
        try:
            while not shift.stopping.is_set():
                after = self._list_work()
                try:
                    for entry in shift.client.watch(self._class_name, after, shift.stopping):
                        self._observe(entry)
                except ApiError as error:
                    # The log was restored to before our position.
                    if error.code != "INVALID_REQUEST":
                        raise
        finally:
            self._finish()

    def _finish(self) -> None:
        with self._lock:
            self._shift.stopping.set()
            for cycle in self._active.values():
                cycle.abort_if_overtaken()
        _start_timer(GRACE_SECONDS, self._shift.stopped.set)
        self._pool.shutdown(cancel_futures=True)

    def _list_work(self) -> str:
        """Gives the position from which a watch covers whatever the list missed."""
        shift = self._shift
        positions = []
        for page, position in shift.client.pages(self._class_name, shift.filters, shift.stopping):
            positions.append(position)
            for record in filter(shift.post.has_news, page):
                self._wake(record["record"])
        return positions[0]

    def _observe(self, entry: Json) -> None:
        record, op, field = entry["record"], entry["op"], entry["field"]
        post = self._shift.post
        with self._lock:
            if cycle := self._active.get(record):
                cycle.observe(entry)
            moved = op == "archive" or field in post.agent.reads
            failure = self._failed.get(record)
            # New premises are a new decision, which need not wait for the old one's back-off.
            if moved and failure and not failure.contended:
                if failure.timer:
                    failure.timer.cancel()
                del self._failed[record]
            freed = field == post.claim_field and op in ("release", "lapse")
            if moved or freed or field in self._shift.filters:
                self._wake(record)

    def _wake(self, record: str) -> None:
        with self._lock:
            if record in self._waiting or self._shift.stopping.is_set():
                return
            self._waiting.add(record)
            if record not in self._active:
                self._pool.submit(self._work, record)

    def _work(self, record: str) -> None:
        with self._lock:
            self._waiting.remove(record)
            if record in self._failed and self._failed[record].timer:
                return
            cycle = self._active[record] = Cycle(self._shift, record)
        try:
            if cycle.run() != "busy":
                self._failed.pop(record, None)
        except Exception as error:
            self._back_off(record, error)
        finally:
            with self._lock:
                del self._active[record]
                if record in self._waiting and not self._shift.stopping.is_set():
                    self._pool.submit(self._work, record)

    def _back_off(self, record: str, error: Exception) -> None:
        contended = isinstance(error, PremisesKeptMoving)
        with self._lock:
            earlier = self._failed.get(record)
            count = earlier.count if earlier and not contended else 0

            def retry() -> None:
                with self._lock:
                    self._failed[record] = _Failure(count + 1, contended, None)
                    self._wake(record)

            timer = _start_timer(min(MAX_BACK_OFF_SECONDS, 2**count), retry)
            self._failed[record] = _Failure(count, contended, timer)
        self._on_error(error, record)


def _start_timer(seconds: float, then: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(seconds, then)
    timer.daemon = True
    timer.start()
    return timer
