"""Workers and guards in their own processes make one effect, whatever is lost or killed."""

import json
import signal

import pytest
from provider import PATIENCE

from semel import Semel
from semel.testing import DevServer


class Refund:
    """One refund, made by a worker or by a guard."""

    def __init__(self, dev, launch, mode, name, order):
        self.dev = dev
        self.launch, self.mode, self.name, self.order = launch, mode, name, order
        self.id = f"{name}:{order}"
        self.semel = Semel()

    def start(self, contract="keyed", timeout="30s"):
        arguments = (self.mode, self.name, contract, timeout, self.order)
        self.program = self.launch("refund_program.py", *arguments)
        if self.mode.endswith("worker"):
            self.dev.wait_for_tool(self.name)
            self.semel.submit(self.id, self.name, {"order": self.order, "amount": 1500})

    def result(self):
        if self.mode.endswith("guard"):
            return json.loads(self.program.output())
        view = self.semel.wait(self.id, PATIENCE, until="settled")
        assert view.next == "use_result"
        return view.result


@pytest.fixture(params=["worker", "guard", "async-worker", "async-guard"])
def mode(request):
    return request.param


def test_a_lost_reply(dev, provider, launch, mode, name, order):
    provider.lose_reply(order)
    refund = Refund(dev, launch, mode, name, order)
    refund.start()
    assert refund.result()["id"] == f"re_{order}_1"
    assert provider.counts(order) == (2, 1)


@pytest.mark.parametrize("mode", ["worker", "guard"])
def test_a_kill_in_mid_call(dev, provider, launch, mode, name, order):
    gate = provider.hold_reply(order)
    refund = Refund(dev, launch, mode, name, order)
    refund.start(timeout="2s")
    gate.wait_until_reached()
    refund.program.kill()
    refund.program.wait()
    gate.open()
    refund.start()
    assert refund.result()["id"] == f"re_{order}_1"
    assert provider.counts(order) == (2, 1)


def test_a_kill_with_no_key_leaves_a_doubt_to_a_person(dev, provider, launch, name, order):
    gate = provider.hold_reply(order)
    refund = Refund(dev, launch, "guard", name, order)
    refund.start("keyless", timeout="2s")
    gate.wait_until_reached()
    refund.program.kill()
    gate.open()
    refund.start("keyless")
    assert refund.result() == {"waiting": "unknown"}
    dev.decide(refund.id, "happened", result={"id": "seen"})
    refund.start("keyless")
    assert refund.result() == {"id": "seen"}
    assert provider.counts(order) == (1, 1)


@pytest.mark.parametrize("mode", ["worker", "guard"])
def test_a_restart_of_semel_in_mid_call(dev, provider, launch, mode, name, order, monkeypatch):
    with DevServer(beside=dev) as own:
        monkeypatch.chdir(own.folder)  # Each start has a new port and token, in dev.json.
        gate = provider.hold_reply(order)
        refund = Refund(own, launch, mode, name, order)
        refund.start("keyless")
        gate.wait_until_reached()
        own.stop(kill=True)
        gate.open()
        own.start()
        assert refund.result()["id"] == f"re_{order}_1"
    assert provider.counts(order) == (1, 1)


@pytest.mark.parametrize("mode", ["guard", "async-guard"])
def test_ctrl_c_in_mid_call_is_a_doubt(semel, dev, provider, launch, mode, name, order):
    gate = provider.hold_reply(order)
    refund = Refund(dev, launch, mode, name, order)
    refund.start("keyless")
    gate.wait_until_reached()
    refund.program.send_signal(signal.SIGINT)
    assert refund.program.wait(PATIENCE) != 0
    gate.open()
    assert semel.get(refund.id).state == "unknown"
    assert provider.counts(order) == (1, 1)


def test_a_stopping_worker_finishes_its_call(semel, dev, provider, launch, name, order):
    gate = provider.hold_reply(order)
    refund = Refund(dev, launch, "worker", name, order)
    refund.start("keyless")
    gate.wait_until_reached()
    refund.program.terminate()
    gate.open()
    refund.program.output()
    assert semel.get(refund.id).state == "succeeded"
    assert provider.counts(order) == (1, 1)


def test_the_sample_worker(semel_dev, provider, launch, order, monkeypatch):
    monkeypatch.setenv("PAY_URL", provider.url)
    launch("../examples/worker.py")
    semel_dev.wait_for_tool("refund")
    submit = semel_dev.client.submit
    assert submit("a", "refund", {"order": order, "amount": 0}, wait=PATIENCE).next == "replan"
    provider.lose_reply(order)
    for id in ("b", "c"):
        view = submit(id, "refund", {"order": order, "amount": 5}, wait=PATIENCE)
        assert view.result["id"] == f"re_{order}_1"
    assert provider.counts(order) == (3, 1)
