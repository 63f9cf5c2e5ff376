"""The HTTP API. A record is named CLASS/ID."""

import contextlib
import http.client
import json
import random
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote, urlencode, urlsplit

Json = dict[str, Any]
Filters = Mapping[str, str | int | float | bool | Sequence[str]]

# A watch gets a heartbeat every ten seconds.
TIMEOUT_SECONDS = 30
NETWORK_ERRORS = (OSError, http.client.HTTPException)


class ApiError(Exception):
    """What the server refused, or UNREACHABLE with status 0 when it did not answer."""

    def __init__(self, status: int, body: Json) -> None:
        super().__init__(f"{body['error']}: {body.get('message') or json.dumps(body)}")
        self.status = status
        self.body = body
        self.code: str = body["error"]
        self.moved: list[Json] = body.get("moved", [])

    @property
    def is_transient(self) -> bool:
        return self.status in (0, 429, 502, 503, 504) and self.code != "NOT_CONFIGURED"


@dataclass(frozen=True)
class Write:
    op: Literal["set", "append", "claim", "renew", "release", "checkpoint", "ack"]
    field: str | None = None
    value: Any = None
    entry: Any = None
    sections: Mapping[str, Any] | None = None
    expected_version: int | None = None
    based_on: Sequence[str] | None = None
    evidence: str | None = None
    lease_seconds: float | None = None

    def to_json(self) -> Json:
        body = {name: value for name, value in vars(self).items() if value is not None}
        # None is a value like any other, unless the content was given under the wrong name.
        if self.value is None and self.entry is None and self.op in ("set", "append"):
            body["value" if self.op == "set" else "entry"] = None
        return body


def filter_values(wanted: object) -> list[str]:
    """As the server compares them."""
    values = wanted if isinstance(wanted, list | tuple) else [wanted]
    return [value if isinstance(value, str) else json.dumps(value) for value in values]


def _path_of(record: str) -> str:
    if record.count("/") != 1:
        raise ValueError(f"expected CLASS/ID, such as incidents/inc-4471, not {record}")
    return f"/v1/records/{quote(record)}"


class Client:
    """Safe to share between threads. `api_key` may be a function, for a token that rotates."""

    def __init__(self, url: str, api_key: str | Callable[[], str], retry_for: float = 60) -> None:
        self._url = urlsplit(url.rstrip("/"))
        if self._url.scheme not in ("http", "https"):
            raise ValueError(f"expected an http:// or https:// URL, not {url}")
        self._api_key = api_key
        self._retry_for = retry_for
        self._idle: list[http.client.HTTPConnection] = []

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def whoami(self) -> Json:
        return self.call("/v1/whoami")[0]

    def get_class(self, name: str, until: threading.Event | None = None) -> Json:
        return self.call(f"/v1/classes/{quote(name, safe='')}", until=until)[0]

    def get(self, record: str, until: threading.Event | None = None) -> Json:
        return self.call(_path_of(record), until=until)[0]

    def pages(
        self, class_name: str, filters: Filters | None = None, until: threading.Event | None = None
    ) -> Iterator[tuple[list[Json], str]]:
        """Each page of live records, with the position at which it was read."""
        query: Json = {f"field.{name}": filter_values(v) for name, v in (filters or {}).items()}
        path = f"/v1/records/{quote(class_name, safe='')}"
        for page, position in self._paged(path, {**query, "limit": 1000}, until):
            yield page["records"], position

    def records(self, class_name: str, filters: Filters | None = None) -> Iterator[Json]:
        for records, _ in self.pages(class_name, filters):
            yield from records

    def history(self, record: str) -> Iterator[Json]:
        for page, _ in self._paged(f"{_path_of(record)}/history", {}, None):
            yield from page["history"]

    def write(self, record: str, write: Write, idempotency_key: str | None = None) -> Json:
        return self.write_all(record, [write], idempotency_key)[0]

    def write_all(
        self,
        record: str,
        writes: Sequence[Write],
        idempotency_key: str | None = None,
        until: threading.Event | None = None,
    ) -> list[Json]:
        """All of the writes, or none. Retries share one key, so they land once."""
        body = json.dumps({"writes": [write.to_json() for write in writes]}, allow_nan=False)
        headers = {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}
        answer, _ = self.call(f"{_path_of(record)}/writes", body, headers, until)
        return list(answer["writes"])

    def watch(
        self, target: str, after: str | None = None, until: threading.Event | None = None
    ) -> Iterator[Json]:
        """Every change to CLASS/ID or CLASS, once and in order. It resumes until `until` is set."""
        path = f"{_path_of(target)}/watch" if "/" in target else f"/v1/watch/{quote(target)}"
        until = until or threading.Event()
        while not until.is_set():
            try:
                for position, entry in self._events(path, after, until):
                    after = position
                    if entry:
                        yield entry
            except ApiError as error:
                if not error.is_transient or after is None:
                    raise
            until.wait(0.25)

    def call(
        self,
        path: str,
        body: str | None = None,
        headers: Mapping[str, str] | None = None,
        until: threading.Event | None = None,
    ) -> tuple[Json, str]:
        """The answer and its position. An outage is waited out for `retry_for`, or `until`."""
        deadline = time.monotonic() + self._retry_for
        pause = 0.02
        while True:
            try:
                return self._call_once(path, body, headers or {})
            except ApiError as error:
                over = until.is_set() if until else time.monotonic() >= deadline
                if over or not error.is_transient:
                    raise
            time.sleep(pause * random.uniform(1, 2))
            pause = min(pause * 2, 0.5)

    def _paged(
        self, path: str, query: Json, until: threading.Event | None
    ) -> Iterator[tuple[Json, str]]:
        while True:
            page, position = self.call(f"{path}?{urlencode(query, doseq=True)}", until=until)
            yield page, position
            if page["next"] is None:
                return
            query = {**query, "after": page["next"]}

    def _connect(self) -> http.client.HTTPConnection:
        if self._url.scheme == "https":
            return http.client.HTTPSConnection(self._url.netloc, timeout=TIMEOUT_SECONDS)
        return http.client.HTTPConnection(self._url.netloc, timeout=TIMEOUT_SECONDS)

    def _request(
        self,
        connection: http.client.HTTPConnection,
        path: str,
        body: str | None,
        headers: Mapping[str, str],
    ) -> http.client.HTTPResponse:
        token = self._api_key() if callable(self._api_key) else self._api_key
        sent = {**headers, "Authorization": f"Bearer {token.strip()}"}
        if body is not None:
            sent["Content-Type"] = "application/json"
        connection.request("GET" if body is None else "POST", self._url.path + path, body, sent)
        response = connection.getresponse()
        if response.status == 200:
            return response
        answer = {"error": "UNREACHABLE", "message": f"the server answered {response.status}"}
        with contextlib.suppress(ValueError, TypeError):
            answer = {**answer, **json.loads(response.read())}
        raise ApiError(response.status, answer)

    def _unreachable(self, error: Exception) -> ApiError:
        message = f"no answer from {self._url.netloc} ({error})"
        return ApiError(0, {"error": "UNREACHABLE", "message": message})

    def _call_once(
        self, path: str, body: str | None, headers: Mapping[str, str]
    ) -> tuple[Json, str]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            response = self._request(connection, path, body, headers)
            return json.loads(response.read()), response.getheader("Fleetlog-Position", "0")
        except NETWORK_ERRORS as error:
            # A closed connection opens again when it is next used.
            connection.close()
            raise self._unreachable(error) from error
        finally:
            self._idle.append(connection)

    def _events(
        self, path: str, after: str | None, until: threading.Event
    ) -> Iterator[tuple[str, Json | None]]:
        """One connection's entries with their positions, after the position that it starts at."""
        connection = self._connect()
        ended = threading.Event()

        def hang_up_when_told(open_socket: socket.socket) -> None:
            while not ended.is_set():
                if until.wait(1):
                    with contextlib.suppress(OSError):
                        open_socket.shutdown(socket.SHUT_RDWR)
                    return

        try:
            connection.connect()
            threading.Thread(target=hang_up_when_told, args=(connection.sock,), daemon=True).start()
            headers = {} if after is None else {"Last-Event-ID": after}
            with self._request(connection, path, None, headers) as response:
                yield str(after or response.getheader("Fleetlog-Position")), None
                for line in response:
                    if line.startswith(b"data: ") and line.endswith(b"\n"):
                        entry = json.loads(line[6:])
                        yield entry["position"], entry
        except NETWORK_ERRORS as error:
            raise self._unreachable(error) from error
        finally:
            ended.set()
            connection.close()
