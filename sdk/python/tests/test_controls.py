import pytest
from provider import PATIENCE

from semel import Amended, Conflict, Semel, Stopped, Waiting

AMEND = {"amend": ["amount"]}


@pytest.fixture
def pay(provider):
    def pay(order: str, amount: int) -> int:
        provider.refund(order, amount)
        return amount

    return pay


def hold(refund, *args):
    with pytest.raises(Waiting) as held:
        refund(*args)
    return held.value.view.id


def test_a_guard_runs_the_amended_call_and_says_so(semel, dev, provider, pay, name, order):
    about = ["args.order"]
    refund = semel.guard(pay, name=name, id=lambda order: order, approval=AMEND, about=about)
    dev.decide(hold(refund, order, 500), "approve", args={"amount": 400})
    for _ in range(2):
        with pytest.raises(Amended, match='A person changed "amount" to 400') as raised:
            refund(order, 500)
        view = raised.value.view
        assert (view.result, view.amended, view.about) == (400, ["amount"], [order])
    with pytest.raises(Conflict):
        refund(order, 100)
    assert provider.counts(order) == (1, 1)


def test_a_worker_runs_the_amended_call(semel, dev, provider, pay, name, order):
    semel.tool(name=name, approval=AMEND)(pay)
    with dev.working(semel):
        semel.submit(order, name, {"order": order, "amount": 500})
        dev.decide(order, "approve", args={"amount": 400})
        view = semel.wait(order, PATIENCE)
    assert view.result == 400
    assert "A person changed" in view.for_model()
    assert provider.counts(order) == (1, 1)


def test_one_person_is_not_two_approvers(semel, dev, provider, pay, name, order):
    refund = semel.guard(pay, name=name, id=lambda order: order, approval={"approvers": 2})
    id = hold(refund, order, 500)
    dev.approve(id)
    dev.approve(id)
    assert hold(refund, order, 500) == id
    assert provider.counts(order) == (0, 0)


@pytest.fixture
def semel_config():
    return {"budgets": {"none": {"tools": ["pay"], "max": 0, "window": "1h", "over": "refuse"}}}


def test_a_call_over_its_budget_is_stopped(semel_dev, provider, pay, order):
    with Semel() as semel, pytest.raises(Stopped) as raised:
        semel.guard(pay, id=lambda order: order)(order, 5)
    assert raised.value.view.error.code == "over_budget"
    assert provider.counts(order) == (0, 0)
