"""A payment provider on loopback, which counts requests and effects for each order."""

import contextlib
import json
import threading
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

PATIENCE = 60  # seconds after which a test that waits has failed


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, status, content, **headers):
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


class Gate:
    """Holds a reply back, after its effect has been made."""

    def __init__(self):
        self._reached = threading.Event()
        self._opened = threading.Event()

    def hold(self):
        self._reached.set()
        self._opened.wait(PATIENCE)

    def wait_until_reached(self):
        assert self._reached.wait(PATIENCE), "the provider was not called"

    def open(self):
        self._opened.set()


class Provider(Server):
    def __init__(self):
        self.lock = threading.Lock()
        self.requests = Counter()
        self.refunds = defaultdict(list)
        self.by_key = {}
        self.faults = {}
        self._client = httpx.Client(trust_env=False, timeout=PATIENCE)
        super().__init__(_Refunds)

    def lose_reply(self, order):
        self.faults[order] = "lose"

    def hold_reply(self, order):
        self.faults[order] = Gate()
        return self.faults[order]

    def counts(self, order):
        """Return how many requests came for an order, and how many refunds they made."""
        return self.requests[order], len(self.refunds[order])

    def refund(self, order, amount, key=None):
        """Call this provider as its SDK would."""
        headers = {"Idempotency-Key": key} if key else {}
        body = {"order": order, "amount": amount}
        reply = self._client.post(self.url + "/refunds", json=body, headers=headers)
        return reply.raise_for_status().json()


class _Refunds(Handler):
    def do_POST(self):
        provider = self.server
        request = json.loads(self.body())
        order = request["order"]
        key = self.headers.get("Idempotency-Key")
        with provider.lock:
            provider.requests[order] += 1
            if request["amount"] <= 0:
                self.answer(422, b"{}")
                return
            refund = provider.by_key.get(key) if key else None
            if refund is None:
                refund = {"id": f"re_{order}_{len(provider.refunds[order]) + 1}", **request}
                provider.refunds[order].append(refund)
                provider.by_key[key] = refund
            fault = provider.faults.pop(order, None)
        if fault == "lose":
            return
        if fault:
            fault.hold()
        self.answer(200, json.dumps(refund).encode())
