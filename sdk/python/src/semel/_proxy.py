"""The proxy that stands before a test's executor, and loses replies on request."""

import contextlib
import threading
from collections import Counter
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import httpx

from . import _json
from ._address import Address


class Proxy(ThreadingHTTPServer):
    """Keeps one URL and token, while those of `semel dev` change at each start."""

    request_queue_size = 128

    def __init__(self, token: str, upstream: Callable[[], Address]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._token = token
        self._upstream = upstream
        self._client = httpx.Client(
            trust_env=False, timeout=330, limits=httpx.Limits(max_connections=None)
        )
        self._lock = threading.Lock()
        self._tool_of_receipt: dict[str, str] = {}
        self._to_lose: Counter[str] = Counter()
        self._lost: set[str] = set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def lose_reply(self, tool: str) -> None:
        with self._lock:
            self._to_lose[tool] += 1

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        self._client.close()

    def forward(self, method: str, path: str, authorization: str, body: bytes) -> httpx.Response:
        upstream = self._upstream()
        if authorization == f"Bearer {self._token}":
            authorization = f"Bearer {upstream.token}"
        route = path.partition("?")[0]
        if route == "/v1/work/answers" and (self._to_lose or self._lost):
            answers = [self._filter(answer) for answer in _json.loads(body)["answers"]]
            body = _json.dumps({"answers": answers}).encode()
        response = self._client.request(
            method, upstream.url + path, content=body, headers={"Authorization": authorization}
        )
        if route in ("/v1/work", "/v1/guard") and response.is_success:
            reply = _json.loads(response.content)
            for job in filter(None, reply.get("jobs") or [reply.get("job")]):
                self._tool_of_receipt[job["receipt"]] = job["tool"]
        return response

    def _filter(self, answer: dict[str, Any]) -> dict[str, Any]:
        receipt = answer["receipt"]
        tool = self._tool_of_receipt.get(receipt, "")
        with self._lock:
            if receipt not in self._lost:
                if answer.get("verdict") != "succeeded" or not self._to_lose[tool]:
                    return answer
                self._to_lose[tool] -= 1
                self._lost.add(receipt)
        return {"receipt": receipt, "verdict": "unknown", "detail": "the test lost the reply"}


class _Handler(BaseHTTPRequestHandler):
    server: Proxy

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        authorization = self.headers.get("Authorization", "")
        try:
            response = self.server.forward(self.command, self.path, authorization, body)
        except (httpx.RequestError, RuntimeError):  # The executor is away, or the proxy is closed.
            response = httpx.Response(502)
        with contextlib.suppress(ConnectionError):  # The test may have killed the caller.
            self.send_response(response.status_code)
            self.send_header("Content-Length", str(len(response.content)))
            self.end_headers()
            self.wfile.write(response.content)

    def do_POST(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: Any) -> None:
        pass
