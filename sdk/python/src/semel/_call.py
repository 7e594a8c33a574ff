"""What a tool's function may read, raise and return."""

import time
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


class Refused(Exception):
    """It did not happen, and never will. The text is stored, and shown to the model."""


class Transient(Exception):
    """It did not happen, and may work later. A timeout does not show that: let one propagate."""

    def __init__(self, *args: object, retry_after: float | None = None) -> None:
        super().__init__(*args)
        self.retry_after = retry_after


class Fatal(Exception):
    """It did not happen, because the set-up is wrong. An operator must replay it."""


@dataclass(frozen=True)
class Found:
    """A lookup saw the effect. `count` is how many it saw."""

    result: Any = None
    reference: str | None = None
    count: int | None = None


@dataclass(frozen=True)
class Pending:
    """The provider is still working. A tool that has a lookup may return this too."""

    reference: str | None = None


@dataclass(frozen=True)
class Failed:
    """A lookup saw the provider's record of a failure."""

    detail: str = ""
    reference: str | None = None


@dataclass(frozen=True)
class Absent:
    """A lookup saw that the provider has no record."""


@dataclass(frozen=True)
class Deadline:
    """One moment on two clocks, since the monotonic one stands still while a machine sleeps."""

    monotonic: float
    wall: float

    @classmethod
    def now(cls) -> "Deadline":
        return cls(time.monotonic(), time.time())

    def plus(self, seconds: float) -> "Deadline":
        return Deadline(self.monotonic + seconds, self.wall + seconds)

    def remaining(self) -> float:
        return min(self.monotonic - time.monotonic(), self.wall - time.time())


@dataclass
class Call:
    """The attempt or lookup that is running."""

    id: str
    tool: str
    agent: str
    run: str | None
    key: str
    """The idempotency key to give the provider. It is the same for each attempt."""
    attempt: int
    reference: str | None
    """The provider's name for the effect. Set it to have it recorded."""
    traceparent: str | None
    _deadline: Deadline = field(repr=False)

    @property
    def remaining(self) -> float:
        """Seconds until the deadline. Use it as the timeout of the provider's request."""
        return max(self._deadline.remaining(), 0.001)  # some libraries read 0 as no timeout


running_call: ContextVar[Call] = ContextVar("semel_call")


def current_call() -> Call:
    """Return the call that Semel is running in this thread or task."""
    call = running_call.get(None)
    if call is None:
        raise RuntimeError("Semel is not running this function: call it through a guard or worker")
    return call
