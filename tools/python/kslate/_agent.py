"""An agent, and what the loop sends for it. No I/O."""

import hashlib
import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ._client import Json, Write

Fields = dict[str, Json]
Decided = Sequence[Write] | None


@dataclass(frozen=True)
class Context:
    record: Json
    key: str
    """The same whenever this decision is made again: use it to make effects idempotent."""
    aborted: threading.Event
    """Set when a premise moves, the lease is lost or the loop stops. Raise to stop early."""
    checkpoint: Callable[[Mapping[str, Any]], None]
    """Saves progress now, for whichever copy goes on after a crash."""


class Agent:
    """`decide` takes the record's fields, and a `Context` if it has a second parameter."""

    def __init__(
        self,
        decide: Callable[[Fields], Decided] | Callable[[Fields, Context], Decided],
        reads: Sequence[str],
        writes: Sequence[str],
    ) -> None:
        if not reads or isinstance(reads, str) or isinstance(writes, str):
            raise ValueError("reads and writes are lists of fields, and an agent needs one to read")
        self.reads = list(reads)
        self.writes = list(writes)
        self._decide: Callable[..., Decided] = decide
        parameters = list(inspect.signature(decide).parameters.values())
        self._takes_context = len(parameters) > 1 and (
            parameters[1].default is inspect.Parameter.empty or parameters[1].name == "context"
        )

    def decide(self, context: Context) -> list[Write]:
        fields = context.record["fields"]
        decided = self._decide(fields, context) if self._takes_context else self._decide(fields)
        return list(decided or [])


def version_of(record: Json, field: str) -> int:
    return int(record["fields"].get(field, {}).get("version", 0))


@dataclass(frozen=True)
class Post:
    """An agent at work on one class."""

    agent: Agent
    spec: Json
    identity: str
    claim_field: str | None

    @property
    def _ack_field(self) -> str | None:
        return self.claim_field or next(iter(self.agent.writes), None)

    def _premises(self, record: Json) -> list[str]:
        return [f"{field}@{version_of(record, field)}" for field in self.agent.reads]

    def has_news(self, record: Json) -> bool:
        handled = record.get("acks", {}).get(self._ack_field or "ack", [])
        return any(not one.endswith("@0") and one not in handled for one in self._premises(record))

    def decision_key(self, record: Json) -> str:
        who = self.claim_field or f"{self.identity} {self._ack_field or 'ack'}"
        text = "\n".join([record["record"], who, *self._premises(record)])
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def request_for(self, record: Json, decided: list[Write], token: int | None) -> list[Write]:
        """The decision's writes with their premises, the acknowledgement and the release."""
        claim = [] if token is None else [f"{self.claim_field}@{token}"]
        versions = {name: version_of(record, name) for name in self.spec["fields"]}
        writes = []
        for write in decided:
            based_on = [*self._premises(record), *claim, *(write.based_on or [])]
            expected = write.expected_version
            if write.op != "checkpoint":
                if write.op not in ("set", "append") or write.field not in self.agent.writes:
                    raise ValueError(
                        f"the agent may set or append to {', '.join(self.agent.writes)}, "
                        f"but tried to {write.op} {write.field}"
                    )
                if expected is None and self.spec["fields"][write.field].get("mode") == "versioned":
                    expected = versions[write.field]
                versions[write.field] += 1
            writes.append(replace(write, based_on=based_on, expected_version=expected))
        # With its own writes counted in, so that an agent does not wake itself.
        handled = [f"{field}@{versions[field]}" for field in self.agent.reads]
        writes.append(Write(op="ack", field=self._ack_field, based_on=handled))
        if token is not None:
            writes.append(Write(op="release", field=self.claim_field, expected_version=token))
        return writes
