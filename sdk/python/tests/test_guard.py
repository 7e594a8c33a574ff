import asyncio
import queue
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pytest
from provider import PATIENCE
from pydantic import BaseModel, Field, SecretStr, field_validator

from semel import (
    Absent,
    Conflict,
    Fatal,
    Found,
    Lookup,
    Pending,
    Refused,
    Replan,
    ResultLost,
    SemelError,
    Stopped,
    Transient,
    Waiting,
    current_call,
)

QUICK = {"initial": "10ms"}


@pytest.fixture
def guard(semel, name):
    def wrap(function, **options):
        options = {"id": lambda order: order, "name": name, "retry": QUICK, **options}
        return semel.guard(function, **options)

    return wrap


@pytest.fixture
def pay(provider):
    def pay(order: str, amount: int = 5) -> dict:
        if amount <= 0:
            raise Refused("the amount must be above zero")
        return provider.refund(order, amount)

    return pay


def test_a_second_call_returns_the_stored_result(guard, pay, provider, order):
    refund = guard(pay)
    assert refund(order) == refund(order, 5) == refund(amount=5, order=order)
    assert provider.counts(order) == (1, 1)


def test_calls_at_the_same_time_make_one_effect(guard, pay, provider, order):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(guard(pay), [order] * 8))
    assert results == provider.refunds[order] * 8
    assert provider.counts(order) == (1, 1)


def test_a_changed_request_is_never_done(guard, pay, provider, order):
    refund = guard(pay)
    refund(order, 5)
    with pytest.raises(Conflict) as raised:
        refund(order, 6)
    assert raised.value.holder.args == {"order": order, "amount": 5}
    assert provider.counts(order) == (1, 1)


def test_a_twin_that_differs_is_never_done(guard, pay, provider, order):
    refund = guard(pay, id=lambda order, amount: (order, amount), same_effect="args.order")
    refund(order, 5)
    with pytest.raises(Stopped) as raised:
        refund(order, 6)
    assert raised.value.view.differs == ["amount"]
    assert provider.counts(order) == (1, 1)


def test_another_run_gets_the_same_result(guard, pay, provider, order):
    assert guard(pay, run="one")(order) == guard(pay, run=lambda order: "two")(order)
    assert provider.counts(order) == (1, 1)


def test_a_refused_call_can_be_corrected(guard, pay, provider, semel, name, order):
    refund = guard(pay)
    with pytest.raises(Replan, match="above zero") as raised:
        refund(order, 0)
    assert isinstance(raised.value.__cause__, Refused)
    assert refund(order, 5) == refund(order, 5) == semel.get(f"{name}:{order}:2").result
    with pytest.raises(Conflict):
        refund(order, 6)
    assert provider.counts(order) == (1, 1)


def test_arguments_that_fail_the_schema_make_no_call(guard, pay, provider, order):
    with pytest.raises(Replan) as raised:
        guard(pay)(order, "much")
    assert raised.value.view.error.code == "invalid_args"
    assert provider.counts(order) == (0, 0)


def test_arguments_that_only_pydantic_refuses_make_no_call(guard, order):
    def book(order: str, day: date) -> None:
        pytest.fail("it was called")

    with pytest.raises(Replan, match="day"):
        guard(book)(order, "2030-02-31")


def test_approval_and_denial(guard, pay, provider, semel, dev, name, order):
    refund = guard(pay, approval="args.amount > 100", owner="finance")
    for suffix in "ab":
        with pytest.raises(Waiting) as raised:
            refund(order + suffix, 500)
        assert raised.value.view.case.role == "finance"
    assert semel.wait(f"{name}:{order}a", 0.1, until="actionable").state == "held"
    dev.approve(f"{name}:{order}a")
    dev.deny(f"{name}:{order}b")
    assert semel.wait(f"{name}:{order}a", until="actionable").case is None
    assert refund(order + "a", 500)["amount"] == 500
    with pytest.raises(Stopped, match="denied"):
        refund(order + "b", 500)
    with pytest.raises(Conflict):
        refund(order + "b", 50)
    assert (provider.counts(order + "a"), provider.counts(order + "b")) == ((1, 1), (0, 0))


def test_transient_is_tried_again_and_fatal_is_dead(guard, order):
    times = []

    def call(order: str) -> None:
        times.append(time.monotonic())
        if current_call().attempt == 1:
            raise Transient("busy", retry_after=0.3)
        raise Fatal("no credential")

    with pytest.raises(Waiting) as raised:
        guard(call)(order)
    assert (raised.value.view.state, raised.value.view.error.code) == ("dead", "fatal")
    assert times[1] - times[0] >= 0.3


def test_an_exception_is_a_doubt_whose_text_stays_here(guard, order, caplog):
    def call(order: str) -> None:
        raise OSError("Bearer " + "sk_live_1234")

    with pytest.raises(Waiting) as raised:
        guard(call)(order)
    view = raised.value.view
    assert (view.state, view.attempts) == ("unknown", 1)
    assert "OSError at test_guard.py:" in view.provider_message
    assert "sk_live" not in view.model_dump_json() + caplog.text
    assert isinstance(raised.value.__cause__, OSError)


def test_a_marks_text_loses_the_environments_secrets(guard, order, monkeypatch):
    monkeypatch.setenv("PAY_KEY", "sk_live_1234")

    def call(order: str) -> None:
        raise Refused("sk_live_1234 may not refund \ud800")

    with pytest.raises(Replan, match=r"\[secret\] may not refund"):
        guard(call)(order)


def test_a_refusal_while_interrupted_is_a_doubt(guard, semel, name, order):
    def call(order: str) -> None:
        try:
            raise KeyboardInterrupt
        except BaseException:
            raise Refused("it was stopped") from None

    with pytest.raises(KeyboardInterrupt):
        guard(call)(order)
    assert semel.get(f"{name}:{order}").state == "unknown"


def test_a_cancelled_task_is_a_doubt(guard, semel, name, order):
    async def main():
        started = asyncio.Event()

        async def call(order: str) -> None:
            started.set()
            await asyncio.Event().wait()

        task = asyncio.create_task(guard(call)(order))
        await started.wait()
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    assert semel.get(f"{name}:{order}").state == "unknown"


def test_a_coroutine_that_nobody_awaits_is_no_success(guard, order):
    with pytest.raises(Waiting):
        guard(lambda order: asyncio.sleep(0))(order)


@pytest.mark.parametrize(
    "work", [Future(), {"refunds": [Future()]}, map(str, "a"), lambda: None], ids=type
)
def test_unfinished_work_is_no_success(guard, order, work):
    with pytest.raises(Waiting) as raised:
        guard(lambda order: work)(order)
    assert raised.value.view.state == "unknown"


@pytest.mark.parametrize("is_marked", [False, True])
def test_a_timeout_is_a_doubt_and_cancels_nobody(guard, pay, provider, order, is_marked):
    async def call(order: str) -> None:
        pay(order)
        try:
            await asyncio.wait_for(asyncio.Event().wait(), 0.001)
        except asyncio.TimeoutError as error:
            if is_marked:
                raise Transient("it is slow") from error
            raise

    with pytest.raises(Waiting) as raised:
        asyncio.run(guard(call)(order))
    assert raised.value.view.state == "unknown"
    assert provider.counts(order) == (1, 1)


def test_absent_does_not_count_while_the_function_runs(guard, pay, provider, order):
    started, released = threading.Event(), threading.Event()

    def call(order: str) -> dict:
        if not started.is_set():
            started.set()
            released.wait(PATIENCE)
        return pay(order)

    lookup = Lookup(lambda order: Absent(), "10ms", every="10ms", escalate_after="100ms")
    refund = guard(call, timeout="1s", lookup=lookup)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(refund, order)
        try:
            assert started.wait(PATIENCE)
            with pytest.raises(Waiting):
                refund(order)
        finally:
            released.set()
        assert first.result() == refund(order)
    assert provider.counts(order) == (1, 1)


def test_a_job_past_its_deadline_is_not_run(guard, pay, provider, order, monkeypatch):
    """The wall clock jumps as it does when a machine wakes, and the monotonic one does not."""
    wall = time.time

    class Order(BaseModel):
        number: str

        @field_validator("number")
        @classmethod
        def sleep_once(cls, number):
            if checks.pop():
                monkeypatch.setattr(time, "time", lambda: wall() + 3600)
            return number

    def call(order: Order) -> int:
        pay(order.number)
        return current_call().attempt

    checks = [False, True]
    assert guard(call, id=lambda: order)({"number": order}) == 2
    assert provider.counts(order) == (1, 1)


@pytest.mark.parametrize("value", [object(), float("nan"), "\ud800", "x" * (5 << 20)], ids=type)
def test_a_result_that_cannot_be_stored_keeps_its_success(guard, semel, name, order, value):
    refund = guard(lambda order: value)
    assert refund(order) is value
    assert semel.get(f"{name}:{order}").state == "succeeded"
    with pytest.raises(ResultLost):
        refund(order)


class Line(BaseModel):
    day: date
    price: Decimal
    tags: set[str]


def test_types_and_digits_survive(guard, order):
    def call(order: str, line: Line, schema: int = Field(gt=0)) -> tuple[Line, int]:
        return line, schema

    line = Line(day=date(2030, 1, 2), price=Decimal("0.12345678901234567890120"), tags={"a", "b"})
    for _ in range(2):
        got, number = guard(call)(order, line, 2**70 + 1)
        assert (got, str(got.price), number) == (line, "0.12345678901234567890120", 2**70 + 1)


def test_arguments_that_would_change_on_their_way_are_refused(guard, order):
    class Price(BaseModel):
        cents: int

        @field_validator("cents")
        @classmethod
        def from_dollars(cls, dollars):
            return dollars * 100

    def call(order: str, price: Price | SecretStr) -> None:
        pytest.fail("it was called")

    with pytest.raises(ValueError, match="price changes"):
        guard(call)(order, Price(cents=5))
    with pytest.raises(TypeError, match="secret"):
        guard(call)(order, SecretStr("hidden"))


def test_a_lookup_settles_a_lost_reply(guard, pay, provider, order):
    def find(order, amount):
        refunds = provider.refunds[order]
        return Found(refunds[0], reference=refunds[0]["id"]) if refunds else Absent()

    provider.lose_reply(order)
    assert guard(pay, lookup=Lookup(find, every="10ms"))(order)["id"] == f"re_{order}_1"
    assert provider.counts(order) == (1, 1)


@pytest.mark.parametrize(("finding", "effects"), [(Absent(), 1), (None, 0)])
def test_only_absent_allows_another_attempt(guard, pay, provider, order, finding, effects):
    def call(order: str) -> dict:
        if current_call().attempt == 1:
            raise TimeoutError
        return pay(order)

    lookup = Lookup(lambda order: finding, "10ms", every="10ms", escalate_after="100ms")
    try:
        guard(call, lookup=lookup)(order)
    except Waiting:
        assert finding is None
    assert provider.counts(order) == (effects, effects)


def test_pending_work_is_followed_by_its_reference(guard, order):
    lookup = Lookup(lambda order: Found(current_call().reference), every="10ms")
    assert guard(lambda order: Pending("job-7"), lookup=lookup)(order) == "job-7"


def test_a_late_answer_counts(guard, pay, provider, semel, name, order):
    gate = provider.hold_reply(order)
    refund = guard(pay, timeout="1s")
    results = []
    first = threading.Thread(target=lambda: results.append(refund(order)))
    first.start()
    gate.wait_until_reached()
    with pytest.raises(Waiting):
        refund(order)
    gate.open()
    first.join(PATIENCE)
    assert results == [refund(order)]
    assert provider.counts(order) == (1, 1)


def test_an_effect_that_was_undone_is_not_returned(guard, pay, semel, dev, name, order):
    undone = queue.Queue()
    semel.tool(lambda refund: undone.put(refund), name=name + "_back")
    undo = {"tool": name + "_back", "args": {"refund": "{{ result.id }}"}, "automatic_when": "true"}
    semel.tool(pay, name=name, undo=undo)
    refund = guard(pay, undo=undo)
    made = refund(order)
    with dev.working(semel):
        semel.undo(f"{name}:{order}")
        assert undone.get(timeout=PATIENCE) == made["id"]
        assert semel.wait(f"{name}:{order}~undo", PATIENCE).state == "succeeded"
    with pytest.raises(Stopped, match="undone"):
        refund(order)


def test_bad_declarations_name_their_cause(guard, pay, order):
    with pytest.raises(TypeError, match="no option 'aproval'"):
        guard(pay, aproval=True)
    with pytest.raises(TypeError, match="keyword"):
        guard(lambda *order: None)
    with pytest.raises(TypeError, match="which are order, amount"):
        guard(pay, id=lambda charge: charge)
    with pytest.raises(ValueError, match="not blank"):
        guard(pay, id=lambda: None)(order)
    with pytest.raises(SemelError, match="retention"):
        guard(pay, idempotency="a day")(order)
