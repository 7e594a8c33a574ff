"""The fixtures that pytest finds once this package is installed."""

from collections.abc import Iterator
from typing import Any

import pytest

from .testing import DevServer


@pytest.fixture(scope="session")
def semel_stores() -> Iterator[DevServer]:
    """The `semel dev` whose PostgreSQL and NATS all tests share."""
    with DevServer() as server:
        yield server


@pytest.fixture
def semel_config() -> dict[str, Any]:
    """More keys of semel.yaml for `semel_dev`. Override this fixture to give some."""
    return {}


@pytest.fixture
def semel_dev(
    semel_stores: DevServer, semel_config: dict[str, Any], monkeypatch: pytest.MonkeyPatch
) -> Iterator[DevServer]:
    """An executor with a fresh namespace. Every `Semel()` uses it while the test runs."""
    with DevServer(semel_config, beside=semel_stores) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server
