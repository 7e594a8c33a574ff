"""A LangGraph agent. The lines that end in "# semel" are all that protecting it adds."""

import os

import httpx
from langchain.agents import create_agent
from langchain.tools import tool

from semel import Semel, current_call  # semel
from semel.langgraph import protect, resume  # semel

semel = Semel()  # semel


@tool
@protect(semel, idempotency="24h", approval="args.amount > 10000", id=lambda order: order)  # semel
def refund(order: str, amount: int) -> dict:
    """Refund an order. The amount is in cents."""
    reply = httpx.post(
        os.environ["PAY_URL"] + "/refunds",
        json={"order": order, "amount": amount},
        headers={"Idempotency-Key": current_call().key},  # semel
    )
    return reply.raise_for_status().json()


def handle(model, checkpointer, ticket: str, text: str) -> str:
    agent = create_agent(model, [refund], checkpointer=checkpointer)
    config = {"configurable": {"thread_id": ticket}}
    state = agent.invoke({"messages": [("user", text)]}, config)
    state = resume(semel, agent, config)  # semel
    return state["messages"][-1].content
