import asyncio
import json
import os
import threading
import uuid
from pathlib import Path
from typing import Annotated

import httpx
import langgraph_agent
import pytest
from langchain.agents import create_agent
from langchain.tools import InjectedToolCallId, ToolRuntime, tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver, PersistentDict
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from provider import PATIENCE

from semel import Refused, Semel, current_call
from semel.langgraph import aresume, protect, resume

ASK = {"messages": [("user", "Refund it.")]}


class ScriptedModel(BaseChatModel):
    """Makes the calls of each turn under new ids, and then repeats what the tools have said."""

    tool: str
    turns: list[list[dict]]

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        turn = sum(isinstance(message, AIMessage) for message in messages)
        if turn < len(self.turns):
            calls = [
                {"name": self.tool, "args": args, "id": uuid.uuid4().hex}
                for args in self.turns[turn]
            ]
            message = AIMessage("", tool_calls=calls)
        else:
            said = [message.content for message in messages if isinstance(message, ToolMessage)]
            message = AIMessage(f"[{','.join(said)}]")
        return ChatResult(generations=[ChatGeneration(message=message)])


class Desk:
    """An agent whose checkpoints are in files, so that another process can take its thread on."""

    def __init__(self, name, turns, folder=None, shape="create_agent", **options):
        self.semel = Semel(patience=0)
        self.config = {"configurable": {"thread_id": f"ticket-{name}"}}

        approval = {"when": "args.cents > 99", "amend": ["cents"]}

        @tool(name)
        @protect(self.semel, name=name, idempotency="1h", approval=approval, **options)
        def refund(order: str, cents: int) -> dict:
            """Refund an order."""
            if cents == 0:
                raise Refused("the amount must be above zero")
            url = os.environ["PAY_URL"] + "/refunds"
            headers = {"Idempotency-Key": current_call().key}
            return httpx.post(url, json={"order": order, "amount": cents}, headers=headers).json()

        self.saver = InMemorySaver() if folder is None else saver_in(folder)
        model = ScriptedModel(tool=name, turns=turns)
        if shape == "create_agent":
            self.graph = create_agent(model, [refund], checkpointer=self.saver)
            return
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_node("tools", ToolNode([refund], handle_tool_errors=True))
        graph.add_edge(START, "model")
        graph.add_conditional_edges("model", tools_condition)
        graph.add_edge("tools", "model")
        self.graph = graph.compile(self.saver)

    def invoke(self, input):
        return self.graph.invoke(input, self.config)

    def resume(self, timeout=PATIENCE):
        return resume(self.semel, self.graph, self.config, timeout=timeout)


def saver_in(folder):
    names = iter(["storage", "writes", "blobs"])

    def stored(*default):
        table = PersistentDict(*default, filename=str(folder / next(names)))
        if Path(table.filename).exists():
            table.load()
        return table

    return InMemorySaver(factory=stored)


def heard(state):
    assert "__interrupt__" not in state
    return json.loads(state["messages"][-1].content)


def waiting(state):
    return [pause.value["id"] for pause in state["__interrupt__"]]


def ask_and_end(name, turns, folder, timeout="30s"):
    desk = Desk(name, turns, folder, timeout=timeout)
    with desk.saver:
        return waiting(desk.invoke(ASK))


def test_a_crash_and_a_rerun(dev, provider, spawn, name, order, tmp_path):
    turns = [[{"order": order, "cents": 5}]]
    gate = provider.hold_reply(order)
    first = spawn(ask_and_end, name, turns, tmp_path, "2s")
    gate.wait_until_reached()
    first.kill()
    gate.open()
    [answer] = heard(Desk(name, turns).invoke(ASK))
    assert (answer["next"], answer["result"]["id"]) == ("use_result", f"re_{order}_1")
    assert provider.counts(order) == (2, 1)


def test_an_approval_after_the_process_has_ended(dev, provider, spawn, name, order, tmp_path):
    turns = [[{"order": order, "cents": 500}]]
    [id] = spawn(ask_and_end, name, turns, tmp_path).result()
    dev.approve(id)
    assert provider.counts(order) == (0, 0)
    [answer] = heard(Desk(name, turns, tmp_path).resume())
    assert answer["next"] == "use_result"
    assert provider.counts(order) == (1, 1)


def test_the_model_hears_of_an_amendment(dev, provider, name, order):
    desk = Desk(name, [[{"order": order, "cents": 500}]])
    [id] = waiting(desk.invoke(ASK))
    dev.decide(id, "approve", args={"cents": 400})
    [answer] = heard(desk.resume())
    assert (answer["amended"], answer["result"]["amount"]) == (["cents"], 400)
    assert answer["advice"].startswith('A person changed "cents" to 400')
    assert provider.counts(order) == (1, 1)


def test_a_local_rejection_cancels_an_amended_call(dev, provider, name, order):
    desk = Desk(name, [[{"order": order, "cents": 500}]])
    [id] = waiting(desk.invoke(ASK))
    dev.decide(id, "approve", args={"cents": 400})
    heard(desk.invoke(Command(resume=False)))
    assert desk.semel.get(id).state == "failed"
    assert provider.counts(order) == (0, 0)


def test_resuming_grants_nothing_and_a_denial_is_data(dev, provider, name, order):
    desk = Desk(name, [[{"order": order, "cents": 500}]] * 2)
    [id] = waiting(desk.invoke(ASK))
    assert waiting(desk.invoke(Command(resume=True))) == [id]
    assert waiting(desk.resume(timeout=0.1)) == [id]
    dev.deny(id)
    answers = heard(desk.resume())
    assert [(a["next"], a["error"]["code"]) for a in answers] == [("stop", "denied")] * 2
    assert provider.counts(order) == (0, 0)


@pytest.mark.parametrize("value", [False, {"type": "reject"}])
@pytest.mark.parametrize("is_approved", [False, True])
def test_a_local_rejection_cancels(dev, provider, name, order, value, is_approved):
    desk = Desk(name, [[{"order": order, "cents": 500}]])
    [id] = waiting(desk.invoke(ASK))
    if is_approved:
        dev.approve(id)
    [answer] = heard(desk.invoke(Command(resume=value)))
    assert (answer["next"], answer["error"]["code"]) == ("stop", "canceled")
    assert desk.semel.get(id).state == "failed"
    assert provider.counts(order) == (0, 0)


@pytest.mark.parametrize("shape", ["create_agent", "ToolNode"])
def test_two_held_calls_in_one_turn(dev, provider, name, order, shape):
    desk = Desk(name, [[{"order": order + x, "cents": 500} for x in "ab"]], shape=shape)
    shown = waiting(desk.invoke(ASK))
    assert len(shown) == (2 if shape == "create_agent" else 1)
    ids = {view.args["order"]: view.id for view in desk.semel.intents(tool=name)}
    dev.approve(ids[order + "a"])
    assert waiting(desk.resume(timeout=0.5)) == [ids[order + "b"]]
    assert provider.counts(order + "a") == (1, 1)
    dev.deny(ids[order + "b"])
    assert [answer["next"] for answer in heard(desk.resume())] == ["use_result", "stop"]
    assert (provider.counts(order + "a"), provider.counts(order + "b")) == ((1, 1), (0, 0))


def test_one_of_two_calls_in_a_node_is_rejected(dev, provider, name, order):
    desk = Desk(name, [[{"order": order + x, "cents": 500} for x in "ab"]], shape="ToolNode")
    desk.invoke(ASK)
    ids = {view.args["order"]: view.id for view in desk.semel.intents(tool=name)}
    state = desk.invoke(Command(resume={"type": "reject", "id": ids[order + "a"]}))
    assert waiting(state) == [ids[order + "b"]]
    dev.approve(ids[order + "b"])
    assert [answer["next"] for answer in heard(desk.resume())] == ["stop", "use_result"]
    assert (provider.counts(order + "a"), provider.counts(order + "b")) == ((0, 0), (1, 1))


def test_a_refusal_is_data_and_can_be_corrected(dev, provider, name, order):
    turns = [[{"order": order, "cents": cents}] for cents in (0, 5, 5)]
    answers = heard(Desk(name, turns).invoke(ASK))
    assert [answer["next"] for answer in answers] == ["replan", "use_result", "use_result"]
    assert provider.counts(order) == (1, 1)


def test_rejecting_a_duplicate_cancels_its_twin(dev, provider, name, order):
    desk = Desk(name, [[{"order": order, "cents": 500}]], same_effect="args.order")
    [twin] = waiting(desk.invoke(ASK))
    desk.config = {"configurable": {"thread_id": "another"}}
    [duplicate] = waiting(desk.invoke(ASK))
    assert waiting(desk.resume(timeout=0.3)) == [duplicate] != [twin]
    [answer] = heard(desk.invoke(Command(resume=False)))
    assert (answer["state"], answer["next"]) == ("duplicate", "stop")
    assert desk.semel.get(twin).error.code == "canceled"
    assert provider.counts(order) == (0, 0)


def test_a_rejection_in_langchains_own_form_cancels(dev, provider, name, order):
    desk = Desk(name, [[{"order": order, "cents": 500}]])
    [held] = waiting(desk.invoke(ASK))
    dev.approve(held)
    [answer] = heard(desk.invoke(Command(resume={"decisions": [{"type": "reject"}]})))
    assert provider.counts(order) == (0, 0)
    assert answer["error"]["code"] == "canceled"


def test_an_outage_pauses_the_graph(semel_dev, provider, name, order, monkeypatch):
    monkeypatch.setenv("PAY_URL", provider.url)
    kept, rejected = (Desk(name + x, [[{"order": order + x, "cents": 5}]]) for x in "ab")
    semel_dev.stop()
    for desk in (kept, rejected):
        assert len(waiting(desk.invoke(ASK))) == 1
    assert len(waiting(rejected.invoke(Command(resume=False)))) == 1
    semel_dev.start()
    assert [heard(desk.resume())[0]["next"] for desk in (kept, rejected)] == ["use_result", "stop"]
    assert (provider.counts(order + "a"), provider.counts(order + "b")) == ((1, 1), (0, 0))


def test_an_async_tool_with_injected_arguments(semel, dev, name, order):
    @tool(name)
    @protect(semel, name=name, id=lambda order: order, approval=True)
    async def note(order: str, runtime: ToolRuntime, call: Annotated[str, InjectedToolCallId]):
        """Note an order."""
        return call == runtime.tool_call_id

    async def main():
        model = ScriptedModel(tool=name, turns=[[{"order": order}]])
        graph = create_agent(model, [note], checkpointer=InMemorySaver())
        config = {"configurable": {"thread_id": order}}
        [id] = waiting(await graph.ainvoke(ASK, config))
        dev.approve(id)
        return await aresume(semel, graph, config, timeout=PATIENCE)

    [answer] = heard(asyncio.run(main()))
    assert answer["result"] is True
    assert semel.get(answer["id"]).args == {"order": order}


def test_the_sample(semel_dev, provider, order, monkeypatch):
    source = Path(langgraph_agent.__file__).read_text()
    assert sum(line.endswith("  # semel") for line in source.splitlines()) <= 8

    def handle(ticket, amount):
        model = ScriptedModel(tool="refund", turns=[[{"order": order, "amount": amount}]])
        [answer] = json.loads(langgraph_agent.handle(model, InMemorySaver(), ticket, "Refund it."))
        return answer

    monkeypatch.setenv("PAY_URL", provider.url)
    provider.lose_reply(order)
    approver = threading.Thread(target=semel_dev.approve, args=[f"refund:{order}"])
    approver.start()
    assert handle("ticket-1", 15000)["result"]["id"] == f"re_{order}_1"
    approver.join()
    assert handle("ticket-2", 15000)["result"]["id"] == f"re_{order}_1"
    changed = handle("ticket-3", 900)
    assert (changed["next"], changed["earlier"]["args"]["amount"]) == ("stop", 15000)
    assert provider.counts(order) == (2, 1)
