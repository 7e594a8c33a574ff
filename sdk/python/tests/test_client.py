import asyncio
import inspect
import json
from decimal import Decimal

import httpx
import pytest
from provider import PATIENCE, Handler, Server

from semel import AsyncSemel, Conflict, NotFound, Semel, SemelError, Unavailable, intent_id

TOKEN = "token-0123456789"


def serve(respond):
    return Server(type("Scripted", (Handler,), {"do_GET": respond, "do_POST": respond}))


def test_it_sends_again_until_it_hears(dev, provider, name, order):
    """Each request of a guard reaches the executor, and every other reply is lost in some way."""
    replies = []

    def respond(request):
        headers = {"Authorization": request.headers["Authorization"]}
        reply = httpx.post(dev.url + request.path, content=request.body(), headers=headers)
        replies.append(reply)
        match len(replies):
            case 2:  # to the answer
                pass
            case 3:
                request.answer(503, b"", **{"Retry-After": "0"})
            case 5:  # with the result
                request.answer(200, reply.content[:9], **{"Content-Length": 500})
            case _:
                request.answer(reply.status_code, reply.content)

    with serve(respond) as front:
        semel = Semel(front.url, dev.token)
        refund = semel.guard(lambda order: provider.refund(order, 5), name=name, id=lambda: order)
        assert refund(order)["id"] == f"re_{order}_1"
    assert len(replies) == 6
    assert provider.counts(order) == (1, 1)


def test_an_answer_that_could_not_be_sent_goes_with_the_next_call(dev, provider, name, order):
    outage = [503]

    def respond(request):
        body = request.body()
        if request.path == "/v1/work/answers" and outage:
            request.answer(outage.pop(), b"")
            return
        headers = {"Authorization": request.headers["Authorization"]}
        reply = httpx.post(dev.url + request.path, content=body, headers=headers)
        request.answer(reply.status_code, reply.content)

    with serve(respond) as front:
        semel = Semel(front.url, dev.token, patience=0)
        refund = semel.guard(lambda order: provider.refund(order, 5), name=name, id=lambda: order)
        with pytest.raises(Unavailable, match="same id"):
            refund(order)
        assert refund(order)["id"] == f"re_{order}_1"
    assert provider.counts(order) == (1, 1)


def test_a_result_that_semel_refuses_keeps_its_success(semel, dev, name, order):
    # These two keys are the same in JSON, which the executor does not accept.
    semel.tool(lambda: {1: "a", "1": "b"}, name=name)
    with dev.working(semel):
        view = semel.submit(order, name, wait=PATIENCE)
    assert (view.state, view.result_truncated) == ("succeeded", True)


def test_it_keeps_its_token_to_itself():
    followed = []
    with (
        serve(followed.append) as elsewhere,
        serve(lambda request: request.answer(307, b"", Location=elsewhere.url)) as moved,
        pytest.raises(SemelError, match="not followed"),
    ):
        Semel(moved.url, TOKEN).get("a")
    assert not followed

    def echo(request):
        problem = {"code": "unauthorized", "detail": request.headers["Authorization"]}
        request.answer(401, json.dumps(problem).encode())

    with serve(echo) as server, pytest.raises(SemelError, match=r"^Bearer \[token\]$"):
        Semel(server.url, TOKEN).get("a")


def test_the_token_of_semel_dev_goes_to_no_other_url(dev):
    with serve(pytest.fail) as other, pytest.raises(SemelError, match="SEMEL_TOKEN"):
        Semel(other.url).get("a")


def test_only_the_nearest_private_dev_file_counts(dev, tmp_path, monkeypatch):
    file = tmp_path / ".semel" / "dev.json"
    file.write_text(json.dumps({"url": dev.url, "agent_token": dev.token}))
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    file.chmod(0o644)
    with pytest.raises(SemelError, match="open to other users"):
        Semel().get("nothing")
    file.chmod(0o600)
    with pytest.raises(NotFound):
        Semel().get("nothing")
    (tmp_path / "below" / ".semel").mkdir()
    with pytest.raises(SemelError, match="start `semel dev`"):
        Semel().get("nothing")


def test_any_id_is_read_listed_and_canceled(semel, dev, name, order):
    semel.tool(lambda n: pytest.fail("it was called"), name=name, approval=True)
    keys = (["b:c"], ["b", "c"], ["é/~ ?#"], ["x" * 300], ["x" * 301])
    ids = [*(intent_id(order, *key) for key in keys), ".."]
    with dev.working(semel):
        for n, id in enumerate(ids):
            semel.submit(id, name, {"n": n}, run=order)
            assert semel.get(id).args == {"n": n}
            assert semel.cancel(id).error.code == "canceled"
    assert [view.id for view in semel.intents(run=order)] == ids[::-1]


def test_digits_conflicts_and_duplicates(semel, dev, name, order):
    semel.tool(lambda n, rate: [n, rate], name=name, approval=True, same_effect="args.n")
    args = '{"n": 9007199254740993, "rate": 0.12345678901234567890123}'
    with dev.working(semel):
        semel.submit(order, name, args)
        with pytest.raises(Conflict) as raised:
            semel.submit(order, name, {"n": 9007199254740992, "rate": 0})
        assert raised.value.differs == ["args"]
        assert semel.submit(order + "-twin", name, args, wait=0.3).next == "wait"
        dev.approve(order)
        twin = semel.wait(order + "-twin", PATIENCE)
    assert twin.state == "duplicate"
    assert twin.result == [9007199254740993, Decimal("0.12345678901234567890123")]
    assert "[9007199254740993,0.12345678901234567890123]" in twin.for_model()


def test_an_async_client_outlives_its_event_loops(dev):
    semel = AsyncSemel()
    for _ in range(2):
        with pytest.raises(NotFound):
            asyncio.run(semel.get("nothing"))


def test_both_clients_have_the_same_methods():
    for name, method in vars(Semel).items():
        if name[0] != "_" and name not in ("work", "close"):
            assert inspect.signature(method) == inspect.signature(getattr(AsyncSemel, name))
