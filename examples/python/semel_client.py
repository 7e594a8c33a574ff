"""A Semel client over HTTP. Copy this file: it needs Python 3.10 and nothing else.

    semel = Client("http://127.0.0.1:8470", token)
    view = semel.call(intent_id("refund-order", 1042), "refund", {"order": "1042", "amount": 1500})

Run as a program, it refunds an order: see main.
"""

import argparse
import hashlib
import http.client
import json
import os
import random
import re
import ssl
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal
from urllib.parse import quote, urlsplit

Next = Literal["use_result", "wait", "replan", "stop"]

_MAX_ID = 200
_MAX_REPLY = 16 << 20  # a view's 512 KiB of arguments and 1 MiB of result, however they are escaped
_MAX_HOLD = 25.0  # seconds that one request waits: less than proxies usually allow
_REPLY_TIME = 15.0  # the executor itself gives up on a commit after 8 s
_SEND_AGAIN = (502, 503, 504)  # the executor's 503, and a proxy's words for a lost connection


class SemelError(Exception):
    """A request was not accepted. An intent that fails is no error: read its view."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(f"{code}: {detail}")
        self.code = code


class Conflict(SemelError):
    """The id already stands for something else. A new id would risk a second effect."""

    def __init__(self, detail: str, differs: list[str]) -> None:
        super().__init__("conflict", detail)
        self.differs = differs


class Unavailable(SemelError):
    """No answer came. The intent may have been recorded, so send it again under the same id."""


@dataclass(frozen=True)
class View:
    """What Semel says about an intent. Numbers are int or Decimal, and keep every digit."""

    id: str
    state: str
    next: Next
    result: Any
    fields: Mapping[str, Any]  # the whole view

    def for_model(self) -> str:
        """Return the JSON to give a model as the tool's answer."""
        shown = ("id", "state", "next", "advice", "result", "result_truncated", "error", "same_as")
        return to_json({name: self.fields[name] for name in shown if name in self.fields})


def intent_id(action: str, *keys: str | int) -> str:
    """Name a business action, as in refund-order:1042. Different parts give different ids."""
    parts = [str(part) for part in (action, *keys)]
    if not keys or not all(part.strip() for part in parts):
        raise ValueError("an id needs an action and a key that is not blank, such as an order's")
    name = ":".join(quote(part, safe="").replace("~", "%7E") for part in parts)
    if len(name) <= _MAX_ID:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()
    return f"{name[: _MAX_ID - len(digest) - 1]}#{digest}"


def to_json(value: object) -> str:
    """Write JSON as json.dumps does, and a Decimal as a number with all its digits."""
    if isinstance(value, Decimal):
        if not value.is_finite():
            raise ValueError(f"JSON has no {value}: give a finite number")
        return str(value)
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise TypeError("the keys of a JSON object must be strings")
        return "{" + ", ".join(f"{json.dumps(k)}: {to_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(to_json, value)) + "]"
    return json.dumps(value, allow_nan=False)


class Client:
    """One agent's client, which threads may share.

    A request that gets a 503 or loses its connection is sent again, unchanged, for `patience`
    seconds. Redirects are never followed, so the token goes to `url` alone.
    """

    def __init__(self, url: str, token: str, *, patience: float = 60) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError("give a URL with no password, such as http://127.0.0.1:8470")
        self._token = token.strip()
        if not re.fullmatch(r"[!-~]+", self._token):  # http.client would quote a bad one
            raise ValueError("give the agent's token, which is ASCII with no spaces")
        secure = parts.scheme == "https"
        self._connect = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        self._address = (parts.hostname, parts.port or (443 if secure else 80))
        self._path = parts.path.rstrip("/") + "/v1/intents"
        self._patience = patience

    def submit(self, id: str, tool: str, args: Mapping[str, Any] | str, **more: str) -> View:
        """Return once the intent is recorded. `args` may be the JSON text that a model wrote.

        `more` takes run, reason, repeat_of, not_before and expires_at.
        """
        return self._request("POST", "", to_json({"id": id, "tool": tool, "args": args, **more}))

    def get(self, id: str) -> View:
        """Return the present view of an intent, however long ago it was sent."""
        return self._request("GET", _segment(id))

    def wait(self, id: str, seconds: float = 30, *, for_people: bool = False) -> View:
        """Wait until `next` is no longer "wait", or the time is up, and return the latest view.

        Unless `for_people` is set, it also returns once a person has to act, which may take hours.
        """
        deadline = time.monotonic() + seconds
        until = "&until=final" if for_people else ""
        while True:
            hold = min(max(deadline - time.monotonic(), 0.001), _MAX_HOLD)
            view = self._request("GET", f"{_segment(id)}?wait={hold:.3f}s{until}", hold=hold)
            with_person = view.state == "dead" or "case" in view.fields
            left = deadline - time.monotonic()
            if view.next != "wait" or left <= 0 or (with_person and not for_people):
                return view
            time.sleep(min(left, 0.5))  # a duplicate is final, so no request for it is held

    def call(
        self, id: str, tool: str, args: Mapping[str, Any] | str, *, wait: float = 30, **more: str
    ) -> View:
        """Submit an intent, and wait for it."""
        view = self.submit(id, tool, args, **more)
        return self.wait(id, wait) if view.next == "wait" and wait > 0 else view

    def _request(self, method: str, path: str, body: str | None = None, hold: float = 0) -> View:
        deadline, pause = time.monotonic() + hold + self._patience, 0.1
        while True:
            delay = random.uniform(pause / 2, pause)
            try:
                status, retry_after, reply = self._exchange(method, path, body, hold)
            except ssl.SSLCertVerificationError as error:
                raise SemelError("tls", f"{error}; name its CA in SSL_CERT_FILE") from None
            except (OSError, http.client.HTTPException) as error:
                cause = type(error).__name__  # its text can quote what the peer sent
            else:
                if status not in _SEND_AGAIN:
                    return self._read(status, reply)
                cause = f"status {status}"
                if re.fullmatch(r"[0-9]{1,9}", retry_after):
                    delay += int(retry_after)
            if time.monotonic() + delay > deadline:
                detail = f"no answer ({cause}). It may be recorded: try again with the same id"
                raise Unavailable("unavailable", detail)
            time.sleep(delay)
            pause = min(pause * 2, 5)

    def _exchange(
        self, method: str, path: str, body: str | None, hold: float
    ) -> tuple[int, str, bytes]:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        connection = self._connect(*self._address, timeout=hold + _REPLY_TIME)
        try:
            connection.request(method, self._path + path, body, headers)
            response = connection.getresponse()
            reply = response.read(_MAX_REPLY)
            if response.length and len(reply) < _MAX_REPLY:  # a bounded read hides a cut
                raise http.client.IncompleteRead(b"")
            return response.status, response.getheader("Retry-After", ""), reply
        finally:
            connection.close()

    def _read(self, status: int, reply: bytes) -> View:
        if 300 <= status < 400:
            raise SemelError("redirect", f"status {status} is not followed: give the final URL")
        try:
            data = json.loads(reply, parse_float=Decimal, parse_int=_integer)
            if status < 300:
                return View(data["id"], data["state"], data["next"], data.get("result"), data)
            code, detail = self._scrub(data["code"]), self._scrub(data["detail"])
        except (ValueError, KeyError, TypeError):
            detail = f"status {status} came with a body that is not Semel's: check the URL"
            raise SemelError("bad_reply", detail) from None
        if code == "conflict":
            raise Conflict(detail, data.get("differs", []))
        raise SemelError(code, detail)

    def _scrub(self, text: object) -> str:
        clean = str(text).replace(self._token, "[token]")  # a proxy may echo the request
        return "".join(c if c.isprintable() else " " for c in clean)


def _segment(id: str) -> str:
    return "/" + quote(id, safe="").replace(".", "%2E")


def _integer(digits: str) -> int | Decimal:
    return int(digits) if len(digits) <= 4300 else Decimal(digits)  # int refuses longer text


def main() -> int:
    """Refund an order, print what a model should see, and act on `next`."""
    parser = argparse.ArgumentParser(description="Refund an order. Set SEMEL_URL and SEMEL_TOKEN.")
    parser.add_argument("order")
    parser.add_argument("amount", type=int, help="in cents")
    parser.add_argument("--wait", type=float, default=30, metavar="SECONDS")
    given = parser.parse_args()
    try:
        url = os.environ.get("SEMEL_URL", "http://127.0.0.1:8470")
        semel = Client(url, os.environ.get("SEMEL_TOKEN", ""))
        args = {"order": given.order, "amount": given.amount}
        view = semel.call(intent_id("refund-order", given.order), "refund", args, wait=given.wait)
    except (SemelError, ValueError) as error:
        print(error, file=sys.stderr)
        return 1

    print(view.for_model())
    match view.next:
        case "use_result":
            return 0
        case "wait":
            print("Not settled yet. Run this again later: it has the same id.", file=sys.stderr)
            return 5
        case "replan":
            print("Nothing happened. A corrected call needs a new id.", file=sys.stderr)
            return 3
        case "stop":
            print("Do not try another way. Tell a person.", file=sys.stderr)
            return 3


if __name__ == "__main__":
    sys.exit(main())
