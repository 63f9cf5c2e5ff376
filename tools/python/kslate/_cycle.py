"""One turn on one record: read, claim, decide, write; and again while the write is stale."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ._agent import Context, Post, version_of
from ._client import ApiError, Client, Filters, Json, Write, filter_values
from ._lease import Lease

Outcome = Literal["written", "idle", "busy", "lease-lost", "stopped"]


class PremisesKeptMoving(Exception):
    pass


@dataclass(frozen=True)
class Shift:
    post: Post
    client: Client
    filters: Filters
    lease_seconds: float | None
    max_attempts: int
    stopping: threading.Event
    stopped: threading.Event
    """Set a little after `stopping`, which leaves time to record finished work and release."""


class Cycle:
    def __init__(self, shift: Shift, name: str) -> None:
        self._shift = shift
        self._name = name
        # The highest version of each field that the watch has shown since this began.
        self._seen: dict[str, int] = {}
        self._deciding: Context | None = None
        self._lease: Lease | None = None
        self._lease_lost = False

    def observe(self, entry: Json) -> None:
        if entry["op"] == "archive":
            self._lease_lost = True
        else:
            self._seen[entry["field"]] = entry["version"]
        self.abort_if_overtaken()

    def abort_if_overtaken(self) -> None:
        context = self._deciding
        if context is None:
            return
        reads = self._shift.post.agent.reads
        moved = any(self._seen.get(name, 0) > version_of(context.record, name) for name in reads)
        if moved or self._ending():
            context.aborted.set()

    def run(self) -> Outcome:
        claim_field = self._shift.post.claim_field
        try:
            record = self._read_if_wanted()
            if record and claim_field:
                if record["fields"].get(claim_field, {}).get("value") or self._taken(claim_field):
                    return "busy"
                # Another copy may have come and gone since the first read.
                record = self._read_if_wanted()
            attempts = 0
            while record:
                if outcome := self._attempt(record):
                    return outcome
                attempts += 1
                if attempts >= self._shift.max_attempts:
                    message = f"the premises moved under {attempts} decisions in a row"
                    raise PremisesKeptMoving(message)
                record = self._read_if_wanted()
            return "idle"
        finally:
            if self._lease:
                self._lease.release()

    def _taken(self, field: str) -> bool:
        """Claims the task, unless another copy has."""

        def on_lost() -> None:
            self._lease_lost = True
            self.abort_if_overtaken()

        def send(write: Write, until: threading.Event | None) -> Json:
            return self._send([write], until)[0]

        try:
            self._lease = Lease(send, field, self._shift.lease_seconds, on_lost)
        except ApiError as error:
            if error.code != "ALREADY_CLAIMED":
                raise
        return self._lease is None

    def _send(self, writes: list[Write], until: threading.Event | None = None) -> list[Json]:
        return self._shift.client.write_all(self._name, writes, until=until or self._shift.stopped)

    def _read_if_wanted(self) -> Json | None:
        shift = self._shift
        try:
            record = shift.client.get(self._name, until=shift.stopping)
        except ApiError as error:
            if shift.stopping.is_set() or error.code in ("NOT_FOUND", "RECORD_ARCHIVED"):
                return None
            raise
        matches = all(
            filter_values([record["fields"][field].get("value")])[0] in filter_values(wanted)
            for field, wanted in shift.filters.items()
        )
        return record if matches and shift.post.has_news(record) else None

    def _ending(self) -> Outcome | None:
        """Why this copy should do no more on the record, if so."""
        lease = self._lease
        if self._lease_lost or (lease and self._seen.get(lease.field, 0) > lease.token):
            return "lease-lost"
        return "stopped" if self._shift.stopping.is_set() else None

    def _attempt(self, record: Json) -> Outcome | None:
        """None when the premises moved, and the agent should decide again."""
        decided = self._decide(record)
        if decided is None:
            return self._ending()
        lease = self._lease
        try:
            # Sent even if it is known to be stale: what was done on an old plan belongs in history.
            token = lease.token if lease else None
            self._send(self._shift.post.request_for(record, decided, token))
        except ApiError as error:
            if error.code in ("ALREADY_HANDLED", "RECORD_ARCHIVED"):
                return "idle"
            if error.code not in ("STALE_PREMISE", "VERSION_CONFLICT", "LEASE_LOST"):
                raise
            moved = [one["field"] for one in error.moved if "record" not in one]
            if error.code == "LEASE_LOST" or (lease and lease.field in moved):
                self._lease_lost = True
            return self._ending()
        if lease:
            lease.end()
        self._lease = None
        return "written"

    def _checkpoint(self, sections: Mapping[str, Any]) -> None:
        based_on = [f"{self._lease.field}@{self._lease.token}"] if self._lease else None
        self._send([Write(op="checkpoint", sections=sections, based_on=based_on)])

    def _decide(self, record: Json) -> list[Write] | None:
        """None when the decision was cut short."""
        post = self._shift.post
        aborted = threading.Event()
        context = Context(record, post.decision_key(record), aborted, self._checkpoint)
        self._deciding = context
        self.abort_if_overtaken()
        try:
            decided = [] if aborted.is_set() else post.agent.decide(context)
            # After an abort, returning nothing is giving up, not having handled it.
            return None if aborted.is_set() and not decided else decided
        except Exception:
            if aborted.is_set():
                return None
            raise
        finally:
            self._deciding = None
