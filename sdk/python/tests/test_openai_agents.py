import asyncio
import json
import os
import uuid

import httpx
import pytest
from agents import (
    Agent,
    Model,
    ModelResponse,
    RunContextWrapper,
    Runner,
    RunState,
    Usage,
    UserError,
    function_tool,
)
from openai.types.responses import (
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseOutputText,
)
from provider import PATIENCE

from semel import Semel, current_call
from semel.openai_agents import protect, resume


class ScriptedModel(Model):
    """Makes its calls under new ids, and then repeats what the tools have said, in their order."""

    def __init__(self, calls):
        self.calls = calls

    async def get_response(self, system_instructions, input, *_, **__):
        made = [item["call_id"] for item in input if item.get("type") == "function_call"]
        said = [item for item in input if item.get("type") == "function_call_output"]
        if made:
            said.sort(key=lambda item: made.index(item["call_id"]))
            text = json.dumps([item["output"] for item in said])
            content = [ResponseOutputText(type="output_text", text=text, annotations=[])]
            output = [
                ResponseOutputMessage(
                    id="m", type="message", role="assistant", status="completed", content=content
                )
            ]
        else:
            output = [
                ResponseFunctionToolCall(
                    type="function_call",
                    name=name,
                    call_id=uuid.uuid4().hex,
                    arguments=args if isinstance(args, str) else json.dumps(args),
                )
                for name, args in self.calls
            ]
        return ModelResponse(output=output, usage=Usage(), response_id=None)

    def stream_response(self, *_, **__):
        raise NotImplementedError


class Desk:
    def __init__(self, name, calls, is_keyed=True, timeout="30s"):
        self.semel = Semel()
        self.name = name
        contract = {"idempotency": "1h"} if is_keyed else {}

        @protect(
            self.semel,
            name=name,
            run=lambda context: context["ticket"],
            timeout=timeout,
            approval="args.cents > 99",
            **contract,
        )
        def refund(order: str, cents: int) -> dict:
            """Refund an order."""
            url = os.environ["PAY_URL"] + "/refunds"
            headers = {"Idempotency-Key": current_call().key} if is_keyed else {}
            return httpx.post(url, json={"order": order, "amount": cents}, headers=headers).json()

        model = ScriptedModel([(name, args) for args in calls])
        self.agent = Agent(name="desk", model=model, tools=[refund])

    def ask(self):
        return asyncio.run(Runner.run(self.agent, "Refund it.", context={"ticket": self.name}))

    def load(self, text):
        return asyncio.run(RunState.from_string(self.agent, text))

    def run(self, state):
        return asyncio.run(Runner.run(self.agent, state))

    def resume(self, state, timeout=PATIENCE):
        return asyncio.run(resume(self.semel, self.agent, state, timeout=timeout))

    def intent(self, order):
        [view] = [v for v in self.semel.intents(tool=self.name) if v.args["order"] == order]
        return view


def heard(result):
    assert not result.interruptions
    return [json.loads(text) for text in json.loads(result.final_output)]


def ask_and_end(name, calls, timeout="30s"):
    return Desk(name, calls, timeout=timeout).ask().to_state().to_string()


def test_a_crash_and_a_rerun(dev, provider, spawn, name, order):
    calls = [{"order": order, "cents": 5}]
    gate = provider.hold_reply(order)
    first = spawn(ask_and_end, name, calls, "2s")
    gate.wait_until_reached()
    first.kill()
    gate.open()
    [answer] = heard(Desk(name, calls).ask())
    assert (answer["next"], answer["result"]["id"]) == ("use_result", f"re_{order}_1")
    assert provider.counts(order) == (2, 1)


def test_an_approval_after_the_process_has_ended(dev, provider, spawn, name, order):
    calls = [{"order": order, "cents": 500}]
    saved = spawn(ask_and_end, name, calls).result()
    desk = Desk(name, calls)
    dev.approve(desk.intent(order).id)
    assert provider.counts(order) == (0, 0)
    [answer] = heard(desk.resume(desk.load(saved)))
    assert answer["next"] == "use_result"
    assert provider.counts(order) == (1, 1)


def test_a_denial_is_data(dev, provider, name, order):
    desk = Desk(name, [{"order": order, "cents": 500}])
    result = desk.resume(desk.ask().to_state(), timeout=0.1)
    assert len(result.interruptions) == 1
    dev.deny(desk.intent(order).id)
    [answer] = heard(desk.resume(result.to_state()))
    assert (answer["next"], answer["error"]["code"]) == ("stop", "denied")
    assert provider.counts(order) == (0, 0)


def test_a_local_approval_grants_nothing(dev, provider, name, order):
    desk = Desk(name, [{"order": order, "cents": 500}])
    state = desk.ask().to_state()
    state.approve(state.get_interruptions()[0])
    [answer] = heard(desk.run(state))
    assert (answer["state"], answer["next"]) == ("held", "wait")
    assert provider.counts(order) == (0, 0)


@pytest.mark.parametrize("way", ["resume", "run"])
@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.parametrize("is_approved", [False, True])
def test_a_local_rejection_cancels(dev, provider, name, order, way, is_saved, is_approved):
    desk = Desk(name, [{"order": order, "cents": 500}])
    state = desk.ask().to_state()
    if is_approved:
        dev.approve(desk.intent(order).id)
    state.reject(state.get_interruptions()[0])
    if is_saved:
        state = desk.load(state.to_string())
    [said] = json.loads(getattr(desk, way)(state).final_output)
    assert ("canceled" if way == "resume" else "not approved") in said
    assert desk.intent(order).error.code == "canceled"
    assert provider.counts(order) == (0, 0)


def test_a_rejection_does_not_hide_a_doubt(dev, provider, name, order):
    provider.lose_reply(order)
    desk = Desk(name, [{"order": order, "cents": 5}], is_keyed=False)
    state = desk.ask().to_state()
    state.reject(state.get_interruptions()[0])
    saved = state.to_string()
    with pytest.raises(UserError, match="done or in doubt"):
        desk.run(desk.load(saved))
    [answer] = heard(desk.resume(desk.load(saved)))
    assert (answer["state"], answer["next"]) == ("unknown", "wait")
    assert provider.counts(order) == (1, 1)


def test_two_held_calls_in_one_turn(dev, provider, name, order):
    desk = Desk(name, [{"order": order + x, "cents": 500} for x in "ab"])
    result = desk.ask()
    assert len(result.interruptions) == 2
    dev.approve(desk.intent(order + "b").id)
    result = desk.resume(result.to_state(), timeout=0.5)
    assert len(result.interruptions) == 1
    assert provider.counts(order + "b") == (1, 1)
    dev.deny(desk.intent(order + "a").id)
    result = desk.resume(desk.load(result.to_state().to_string()))
    assert [answer["next"] for answer in heard(result)] == ["stop", "use_result"]
    assert (provider.counts(order + "a"), provider.counts(order + "b")) == ((0, 0), (1, 1))


def test_bad_arguments_are_data(dev, provider, name, order):
    answers = heard(Desk(name, ['{"order": "1', "[1]", {"order": order, "cents": "much"}]).ask())
    assert [answer["error"]["code"] for answer in answers] == ["invalid_args"] * 3
    assert provider.counts(order) == (0, 0)


def test_an_async_tool_beside_one_that_the_caller_approves(semel, dev, name, order):
    @protect(semel, name=name, id=lambda order: order, approval=True)
    async def note(context: RunContextWrapper[dict], order: str) -> str:
        return context.context["user"]

    @function_tool(needs_approval=True)
    def other() -> str:
        return "{}"

    async def main():
        model = ScriptedModel([(name, {"order": order}), ("other", {})])
        agent = Agent(name="desk", model=model, tools=[note, other])
        result = await Runner.run(agent, "Note it.", context={"user": "ann"})
        dev.approve(f"{name}:{order}")
        state = (await resume(semel, agent, result.to_state())).to_state()
        [item] = state.get_interruptions()
        assert item.name == "other"
        state.approve(item)
        return await resume(semel, agent, state)

    assert heard(asyncio.run(main()))[0]["result"] == "ann"
