"""The fixture, used as an application's tests would use it."""

import pytest
from provider import PATIENCE

from semel import Semel, SemelError, Waiting, current_call
from semel.testing import find_binary

semel = Semel()  # As in an application, this is made before any executor runs.


@pytest.mark.parametrize("round", [1, 2])
def test_each_test_has_a_fresh_namespace(semel_dev, provider, order, round):
    @semel.guard(id=lambda: "the-same", idempotency="1h", approval=True)
    def refund(order: str) -> dict:
        return provider.refund(order, 5, current_call().key)

    semel_dev.lose_reply("refund")
    with pytest.raises(Waiting) as raised:
        refund(order)
    semel_dev.approve(raised.value.view.id)
    assert refund(order)["id"] == f"re_{order}_1"
    assert provider.counts(order) == (2, 1)


def test_a_lost_reply_shows_a_function_that_drops_its_key(semel_dev, provider, order):
    worker = Semel()
    worker.tool(lambda: provider.refund(order, 5), name="refund", idempotency="1h")
    semel_dev.lose_reply("refund")
    with semel_dev.working(worker):
        assert semel.submit("a", "refund", wait=PATIENCE).attempts == 2
    assert provider.counts(order) == (2, 2)


def test_a_missing_binary_names_the_cure(monkeypatch, tmp_path):
    monkeypatch.setenv("SEMEL_BINARY", str(tmp_path / "none"))
    with pytest.raises(SemelError, match=r"SEMEL_BINARY.*go install"):
        find_binary()
    monkeypatch.delenv("SEMEL_BINARY")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SemelError, match=r"not on PATH.*go install"):
        find_binary()
    (tmp_path / "semel").touch(0o700)
    assert find_binary() == str(tmp_path / "semel")
