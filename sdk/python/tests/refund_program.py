"""A worker or a guard in a process of its own: MODE TOOL CONTRACT TIMEOUT [ORDER]."""

import asyncio
import json
import os
import sys

import httpx

from semel import Semel, Waiting, current_call

mode, name, contract, timeout = sys.argv[1:5]
options = {"name": name, "timeout": timeout, "retry": {"initial": "10ms"}}
if contract == "keyed":
    options["idempotency"] = "24h"
url = os.environ["PAY_URL"] + "/refunds"
semel = Semel()


def headers():
    return {"Idempotency-Key": current_call().key} if contract == "keyed" else {}


def refund(order: str, amount: int) -> dict:
    body = {"order": order, "amount": amount}
    return httpx.post(url, json=body, headers=headers(), timeout=60).json()


async def refund_async(order: str, amount: int) -> dict:
    body = {"order": order, "amount": amount}
    async with httpx.AsyncClient(timeout=60) as client:
        return (await client.post(url, json=body, headers=headers())).json()


function = refund_async if mode.startswith("async") else refund
if mode.endswith("worker"):
    semel.tool(function, **options)
    semel.work()
else:
    guarded = semel.guard(function, id=lambda order, amount: order, **options)
    try:
        result = guarded(sys.argv[5], 1500)
        print(json.dumps(asyncio.run(result) if function is refund_async else result))
    except Waiting as waiting:
        print(json.dumps({"waiting": waiting.view.state}))
