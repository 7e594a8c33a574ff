"""A real executor for your tests. With pytest, use the fixture `semel_dev`."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from . import _api
from ._address import Address
from ._client import Semel
from ._errors import SemelError
from ._proxy import Proxy
from ._transport import run_blocking

__all__ = ["DevServer", "find_binary"]

_START_TIME = 180  # seconds, since the first start may download PostgreSQL
_STOP_TIME = 30
_WAIT_TIME = 30
_INSTALL = "go install github.com/semelhq/semel/cmd/semel@latest"


def find_binary() -> str:
    """Return the path of `semel`: SEMEL_BINARY, or else the one on PATH."""
    given = os.environ.get("SEMEL_BINARY")
    found = shutil.which(given or "semel")
    if found is None:
        cause = f"SEMEL_BINARY is {given}, which cannot be run" if given else "semel is not on PATH"
        raise SemelError(f"{cause}: install it with `{_INSTALL}`", "misconfigured")
    return os.path.abspath(found)


class DevServer:
    """A `semel dev` on a free port, with a fresh namespace. Use it in a `with` block.

    `config` holds more keys of semel.yaml. With `beside`, it uses that server's PostgreSQL
    and NATS, and so starts faster.
    """

    def __init__(
        self, config: Mapping[str, Any] | None = None, *, beside: "DevServer | None" = None
    ) -> None:
        self._binary = find_binary()
        self._config = {"listen": "127.0.0.1:0", "namespace": f"test_{secrets.token_hex(6)}"}
        if beside:
            self._config.update(database=beside._dev["database"], nats=beside._dev["nats"])
        self._config.update(config or {})
        self._dev: dict[str, str] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self.token = secrets.token_hex(16)

    def __enter__(self) -> "DevServer":
        with contextlib.ExitStack() as cleanup:
            self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="semel-")))
            self.folder.chmod(0o711)  # Under root, PostgreSQL runs as another user.
            config = self.folder / "semel.yaml"
            config.touch(0o600)
            config.write_text(json.dumps(self._config))
            cleanup.callback(self.stop)
            self.start()
            self._proxy = Proxy(
                self.token, lambda: Address(self._dev["url"], self._dev["agent_token"])
            )
            cleanup.callback(self._proxy.close)
            self.url = self._proxy.url
            self.client = cleanup.enter_context(Semel(self.url, self.token))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def env(self) -> dict[str, str]:
        """The variables that lead a `Semel()` here."""
        return {"SEMEL_URL": self.url, "SEMEL_TOKEN": self.token}

    def start(self) -> None:
        """Start the executor again after `stop`, with all that it had stored."""
        log_path = self.folder / "semel.log"
        with log_path.open("ab") as log:
            process = subprocess.Popen(
                [self._binary, "dev", "--json"],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        self._process = process
        assert process.stdout is not None
        limit = threading.Timer(_START_TIME, process.kill)
        limit.start()
        try:
            is_ready = bool(process.stdout.readline())  # It prints nothing until it is ready.
        finally:
            limit.cancel()
        if not is_ready:
            self.stop()
            raise SemelError(f"`semel dev` did not start:\n{log_path.read_text()[-4000:]}")
        self._dev = json.loads((self.folder / ".semel" / "dev.json").read_bytes())

    def stop(self, *, kill: bool = False) -> None:
        """Stop the executor. With `kill` it gets no time to finish anything."""
        process, self._process = self._process, None
        if process is None:
            return
        with process:
            if not kill:
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_STOP_TIME)
            process.kill()

    def lose_reply(self, tool: str) -> None:
        """Let the tool's next success look to Semel as if the provider's reply had been lost."""
        self._proxy.lose_reply(tool)

    def approve(self, id: str) -> None:
        """Approve the intent with this id, once it is held."""
        self.decide(id, "approve")

    def deny(self, id: str) -> None:
        """Deny the intent with this id, once it is held."""
        self.decide(id, "deny")

    def decide(self, id: str, decision: str, **fields: Any) -> None:
        """Decide an intent's case, once it has one. `fields` are such as `result` and `args`."""
        deadline = time.monotonic() + _WAIT_TIME
        with Semel(self._dev["url"], self._dev["operator_token"]) as operator:
            request = operator._blocking.request
            while True:
                cases = run_blocking(request("GET", "/v1/cases", query={"subject": id})).body
                if cases["items"]:
                    break
                if time.monotonic() > deadline:
                    raise SemelError(f"{id} has had no open case for {_WAIT_TIME} s", "not_found")
                time.sleep(0.05)
            route = _api.path("cases", cases["items"][0]["id"], "decision")
            body = {"decision": decision, "note": "Decided by a test.", **fields}
            run_blocking(request("POST", route, body))

    def wait_for_tool(self, name: str) -> None:
        """Wait until a worker has declared a tool. Before that, an intent for it would fail."""
        deadline = time.monotonic() + _WAIT_TIME
        while all(tool.name != name for tool in self.client.tools()):
            if time.monotonic() > deadline:
                raise SemelError(f"no worker has declared {name} in {_WAIT_TIME} s", "not_found")
            time.sleep(0.05)

    @contextlib.contextmanager
    def working(self, semel: Semel) -> Iterator[None]:
        """Run a client's tools in the background, on this executor, until the block ends."""
        stop = threading.Event()
        with Semel(self.url, self.token) as worker, ThreadPoolExecutor(1) as pool:
            worker._tools = semel._tools
            work = pool.submit(worker.work, stop=stop)
            try:
                for name in semel._tools:
                    self.wait_for_tool(name)
                yield
            finally:
                stop.set()
                work.result()
