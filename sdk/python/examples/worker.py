"""A worker that refunds orders for any agent. Set PAY_URL, and run it beside `semel dev`."""

import os

import httpx

from semel import Refused, Semel, current_call

semel = Semel()


@semel.tool(idempotency="24h", timeout="30s", same_effect="args.order")
def refund(order: str, amount: int) -> dict:
    """Refund an order. The amount is in cents."""
    call = current_call()
    reply = httpx.post(
        os.environ["PAY_URL"] + "/refunds",
        json={"order": order, "amount": amount},
        headers={"Idempotency-Key": call.key},
        timeout=call.remaining,
    )
    if reply.status_code == 422:
        raise Refused("the provider will not refund this order")
    return reply.raise_for_status().json()


if __name__ == "__main__":
    semel.work()
