import asyncio
import threading

import pytest
from provider import PATIENCE

from semel import AsyncSemel, Refused, Semel, SemelError, Step, _worker, current_call


def test_an_intent_waits_for_its_worker(semel, dev, name, order):
    @semel.tool(name=name)
    def call(order: str) -> list:
        now = current_call()
        now.reference = "re_1"
        return [now.id, now.agent, now.run, now.attempt]

    with dev.working(semel):
        pass
    view = semel.submit(order, name, {"order": order}, run="ticket", wait=0.2)
    assert (view.next, view.attempts) == ("wait", 0)
    with dev.working(semel):
        view = semel.wait(order, PATIENCE)
    assert (view.result, view.reference) == ([order, "dev", "ticket", 1], "re_1")


def test_concurrency_is_used_and_bounded(dev, name, order):
    async def main():
        semel = AsyncSemel()
        full = asyncio.Event()
        running = []
        peaks = []

        @semel.tool(name=name)
        async def call(n: int) -> int:
            running.append(n)
            peaks.append(len(running))
            if len(running) == 3:
                full.set()
            await full.wait()
            await asyncio.sleep(0)
            running.remove(n)
            return n

        async with semel:
            work = asyncio.create_task(semel.work(concurrency=3))
            await asyncio.to_thread(dev.wait_for_tool, name)
            submits = [semel.submit(f"{order}-{n}", name, {"n": n}, wait=60) for n in range(20)]
            views = await asyncio.gather(*submits)
            work.cancel()
            await asyncio.wait([work])
        assert [view.result for view in views] == list(range(20))
        assert (len(peaks), max(peaks)) == (20, 3)

    asyncio.run(main())


def test_a_call_that_a_stop_cuts_short_is_a_doubt(semel, dev, name, order, monkeypatch):
    monkeypatch.setattr(_worker, "_GRACE", 1.5)
    started = threading.Event()

    @semel.tool(name=name)
    async def call() -> None:
        started.set()
        await asyncio.Event().wait()

    with dev.working(semel):
        semel.submit(order, name)
        assert started.wait(PATIENCE)
    view = semel.get(order)
    assert view.state == "unknown"
    assert "CancelledError" in view.provider_message


def test_a_plan_is_resumed_and_undone(semel, dev, provider, name, order):
    taken_back = []
    undo = {"tool": name + "_back", "args": {"id": "{{ result.id }}"}, "automatic_when": "true"}
    semel.tool(lambda order: provider.refund(order, 5), name=name, undo=undo)
    semel.tool(lambda id: taken_back.append(id), name=name + "_back")

    @semel.tool(name=name + "_tell", effect="read")
    def tell(to: str, refund: str) -> str:
        if "@" not in to:
            raise Refused("no such address")
        return refund

    steps = [
        Step("pay", name, {"order": order}),
        Step("tell", name + "_tell", {"to": "ann"}, from_={"refund": "pay.id"}),
    ]
    with dev.working(semel):
        plan = semel.submit_plan(order, steps, wait=PATIENCE)
        assert (plan.state, plan.next) == ("stalled", "replan")
        semel.resume_plan(order, plan.steps[1].intent.id, args={"to": "ann@example.com"})
        plan = semel.wait_plan(order, PATIENCE)
        assert plan.steps[1].intent.result == f"re_{order}_1"
        semel.undo_plan(order)
        assert semel.wait_plan(order, PATIENCE).state == "undone"
    assert taken_back == [f"re_{order}_1"]
    assert provider.counts(order) == (1, 1)


def test_a_worker_that_cannot_work_says_why(semel, name):
    with pytest.raises(ValueError, match="nothing to run"):
        semel.work()
    semel.tool(lambda: None, name=name, timeout="soon")
    with pytest.raises(SemelError, match="timeout"):
        semel.work()


@pytest.mark.parametrize(
    "semel_config",
    [
        {
            "workers": {"billing": {"token": "billing-0123456789", "tools": ["refund"]}},
            "tools": {"refund": {"worker": "billing", "approval": {}}},
        }
    ],
)
def test_the_file_adds_policy_to_code(semel_dev, provider, order):
    worker = Semel(token="billing-0123456789")
    worker.tool(lambda order: provider.refund(order, 5), name="refund", approval="false")
    stop = threading.Event()
    thread = threading.Thread(target=worker.work, kwargs={"stop": stop})
    thread.start()
    try:
        Semel().submit(order, "refund", {"order": order})
        semel_dev.deny(order)
    finally:
        stop.set()
        thread.join()
    assert Semel().get(order).error.code == "denied"
    assert provider.counts(order) == (0, 0)
