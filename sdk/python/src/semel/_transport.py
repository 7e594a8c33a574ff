"""Requests that are sent again until they are answered.

The package's logic is written once, as coroutines that take a Transport. Those of a
BlockingTransport never suspend, so `run_blocking` can finish one with no event loop.
"""

import asyncio
import random
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx

from . import _json
from ._address import Address, Finder
from ._call import Deadline
from ._errors import Conflict, NotFound, SemelError, Unavailable

T = TypeVar("T")

MAX_HOLD = 25.0  # seconds that one request waits, which is less than proxies usually allow
_REPLY_TIME = 15.0  # the executor itself gives up on a commit after 8 s
_MAX_PAUSE = 2.0
_SEND_AGAIN = (502, 503, 504)  # the executor's 503, and a proxy's words for a lost connection

# A bound on connections would let waiting requests hold back the answers that they wait for.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)
_NO_PROXY = {"all://127.0.0.1": None, "all://localhost": None}


@dataclass(frozen=True)
class Reply:
    status: int
    body: Any
    sent_at: Deadline
    """When the try that was answered began. A job's deadline counts from then."""


class Transport(ABC):
    def __init__(self, finder: Finder, patience: float) -> None:
        self.finder = finder
        self.patience = patience

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def _send(self, request: httpx.Request) -> httpx.Response: ...

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, str] | None = None,
        hold: float = 0,
        until: str | None = None,
        patience: float | None = None,
    ) -> Reply:
        """Send a request, unchanged, until it is answered or `patience` seconds have passed."""
        content = None if body is None else _json.dumps(body).encode()
        params = dict(query or {})
        if hold > 0:
            params["wait"] = f"{max(hold, 0.001):.3f}s"
            if until:
                params["until"] = until
        give_up_at = None
        pause = 0.1
        while True:
            address = self.finder.find()
            request = httpx.Request(
                method,
                address.url + path,
                params=params,
                content=content,
                headers={
                    "Authorization": f"Bearer {address.token}",
                    "Content-Type": "application/json",
                },
                extensions={"timeout": httpx.Timeout(hold + _REPLY_TIME, connect=5).as_dict()},
            )
            delay = random.uniform(pause / 2, pause)
            sent_at = Deadline.now()
            try:
                response = await self._send(request)
            except httpx.RequestError as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    message = "the executor's certificate is not trusted: set SSL_CERT_FILE"
                    raise SemelError(message, "misconfigured") from None
                cause = type(error).__name__  # its text can quote what the peer sent
            else:
                if response.status_code == 401:
                    self.finder.refresh()
                    if self.finder.find() != address:
                        continue
                if response.status_code not in _SEND_AGAIN:
                    return Reply(response.status_code, _read(response, address), sent_at)
                cause = f"status {response.status_code}"
                retry_after = response.headers.get("Retry-After", "")
                if retry_after.isdecimal():
                    delay += min(float(retry_after), MAX_HOLD)
            self.finder.refresh()
            if give_up_at is None:
                give_up_at = time.monotonic() + (self.patience if patience is None else patience)
            if time.monotonic() + delay > give_up_at:
                raise Unavailable(
                    f"{address.url} does not answer ({cause}). "
                    "The request may be recorded: try again with the same id",
                    "unavailable",
                )
            await self.sleep(delay)
            pause = min(pause * 2, _MAX_PAUSE)


class BlockingTransport(Transport):
    def __init__(self, finder: Finder, patience: float) -> None:
        super().__init__(finder, patience)
        self._client = httpx.Client(limits=_LIMITS, mounts=_NO_PROXY)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    async def _send(self, request: httpx.Request) -> httpx.Response:
        return self._client.send(request)

    def close(self) -> None:
        self._client.close()


class AsyncTransport(Transport):
    """Has one client for each event loop, since a connection belongs to the loop that made it."""

    def __init__(self, finder: Finder, patience: float) -> None:
        super().__init__(finder, patience)
        self._clients: dict[
            asyncio.AbstractEventLoop, tuple[httpx.AsyncClient, AsyncGenerator[None, None]]
        ] = {}

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def _send(self, request: httpx.Request) -> httpx.Response:
        loop = asyncio.get_running_loop()
        if loop not in self._clients:
            client = httpx.AsyncClient(limits=_LIMITS, mounts=_NO_PROXY)
            closer = self._close_with_loop(loop, client)
            self._clients[loop] = (client, closer)
            await anext(closer)
        return await self._clients[loop][0].send(request)

    async def _close_with_loop(
        self, loop: asyncio.AbstractEventLoop, client: httpx.AsyncClient
    ) -> AsyncGenerator[None, None]:
        # asyncio.run finishes every open generator before it closes its loop.
        try:
            yield
        finally:
            del self._clients[loop]
            await client.aclose()

    async def close(self) -> None:
        if opened := self._clients.get(asyncio.get_running_loop()):
            await opened[1].aclose()


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Finish a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    coroutine.close()
    raise RuntimeError("a blocking call tried to suspend")


def _read(response: httpx.Response, address: Address) -> Any:
    status = response.status_code
    if 300 <= status < 400:
        raise SemelError(f"status {status} is not followed: give the final URL", "misconfigured")
    try:
        body = _json.loads(response.content)
        if status < 300:
            return body
        code = str(body["code"])
        detail = str(body["detail"]).replace(address.token, "[token]")  # a proxy may echo it
    except (ValueError, KeyError, TypeError):
        code = "too_large" if status == 413 else "bad_reply"
        raise SemelError(f"status {status} is not from Semel: check the URL", code) from None
    if code == "conflict":
        raise Conflict(detail, body.get("differs", ()))
    if code == "not_found":
        raise NotFound(detail, code)
    raise SemelError(detail, code)
