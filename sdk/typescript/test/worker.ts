import assert from "node:assert/strict";
import { it, type TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";
import {
  currentCall,
  Fatal,
  Pending,
  Refused,
  RequestError,
  type ToolFunction,
  type ToolOptions,
  Transient,
  type View,
} from "semel";
import { z } from "zod";
import * as pay from "./pay.js";
import {
  billingToken,
  connect,
  declared,
  dev,
  fresh,
  intents,
  launch,
  provider,
  rejection,
  startWorker,
} from "./site.js";

/** Starts a worker with a tool of its own, and submits a refund whose id is its order. */
async function submitTo(
  t: TestContext,
  options: ToolOptions<pay.Refund>,
  run: ToolFunction<pay.Refund, unknown>,
  order = fresh(),
): Promise<View> {
  const [semel, tool] = [connect(), fresh()];
  semel.tool(tool, { input: pay.input, retry: { initial: "10ms" }, ...options }, run);
  await startWorker(t, semel, tool);
  return intents.submit({ id: order, tool, args: { order, amount: 1500 } });
}

export function workerTests(): void {
  it("makes one effect through a kill in mid-call", async (t) => {
    const [tool, order] = [fresh(), fresh()];
    const paid = provider.hangNextReply(order);
    const first = launch(t, "worker", tool);
    await declared(tool);
    await intents.submit({ id: order, tool, args: { order, amount: 1500 } }, { waitMs: 0 });
    await paid;
    await first.kill();
    launch(t, "worker", tool);
    assert.deepEqual((await intents.wait(order)).result, { refunds: 1 });
    provider.assertCounts(order, { requests: 2, effects: 1 });
  });

  it("runs the arguments that an approver has changed", async (t) => {
    const { id } = await submitTo(t, { approval: { amend: ["amount"] } }, (args) => pay.refund(args));
    await dev.decide(id, "approve", { args: { amount: 400 } });
    assert.deepEqual([(await intents.wait(id)).amended, provider.amounts(id)], [["amount"], ["400"]]);
  });

  it("makes one effect through a lost reply", async (t) => {
    const order = fresh();
    provider.loseNextReply(order);
    const view = await submitTo(t, { idempotency: "24h" }, (args) => pay.refund(args, currentCall().key), order);
    assert.deepEqual([view.state, view.attempts], ["succeeded", 2]);
    provider.assertCounts(order, { requests: 2, effects: 1 });
  });

  it("leaves a lost reply to its owner where there is no key", async (t) => {
    const order = fresh();
    provider.loseNextReply(order);
    const view = await submitTo(t, { owner: { role: "finance" } }, (args) => pay.refund(args), order);
    assert.deepEqual([view.state, view.case?.role], ["unknown", "finance"]);
    provider.assertCounts(order, { requests: 1, effects: 1 });
  });

  it("settles a lost reply, and pending work, by a lookup", async (t) => {
    const find = async ({ order }: pay.Refund) => {
      const result = await pay.list(order);
      return { finding: result.refunds > 0 ? "found" : "absent", result } as const;
    };
    const options = { lookup: { find, every: "10ms" } };
    const order = fresh();
    provider.loseNextReply(order);
    const lost = await submitTo(t, options, (args) => pay.refund(args), order);
    const pending = await submitTo(t, options, (args) => pay.refund(args).then(() => new Pending("re_1")));
    assert.equal(pending.reference, "re_1");
    for (const view of [lost, pending]) {
      assert.deepEqual(view.result, { refunds: 1 });
      provider.assertCounts(view.id, { requests: 1, effects: 1 });
    }
  });

  for (const [error, state, code, attempts] of [
    [new Refused("no such order"), "failed", "semantic", 1],
    [new Fatal("the key is wrong"), "dead", "fatal", 1],
    [new Transient("busy", { retryAfterMs: 1.5 }), "dead", "exhausted", 4],
  ] as const) {
    it(`takes ${error.name} as no effect`, async (t) => {
      const view = await submitTo(t, {}, () => Promise.reject(error));
      assert.deepEqual([view.state, view.error?.code, view.attempts], [state, code, attempts]);
      assert.ok(view.error?.message.includes(error.message));
    });
  }

  it("neither stores nor logs the text of another exception", async (t) => {
    const thrown = Object.assign(new TypeError("GET /?key=hunter2"), { code: "hunter2", status: 502 });
    const heard: unknown[][] = [];
    const [semel, tool] = [connect({ onError: (...told) => heard.push(told) }), fresh()];
    semel.tool(tool, {}, () => Promise.reject(thrown));
    await startWorker(t, semel, tool);
    const view = await intents.submit({ id: tool, tool });
    assert.equal(view.state, "unknown");
    assert.match(view.provider_message ?? "", /the function threw TypeError \(status 502\)$/);
    assert.deepEqual(heard, [[`"${tool}": the function threw TypeError (status 502)`, thrown]]);
  });

  it("takes an abort at the deadline as unknown, even inside a mark", async (t) => {
    const order = fresh();
    void provider.hangNextReply(order);
    const run: ToolFunction<pay.Refund, unknown> = (args, { signal }) =>
      pay.refund(args, undefined, signal).catch(() => Promise.reject(new Transient("try again")));
    assert.equal((await submitTo(t, { timeout: "1s" }, run, order)).state, "unknown");
    provider.assertCounts(order, { requests: 1, effects: 1 });
  });

  it("delivers an answer that comes after the deadline", async (t) => {
    const order = fresh();
    void provider.hangNextReply(order);
    assert.equal((await submitTo(t, { timeout: "1s" }, (args) => pay.refund(args), order)).state, "unknown");
    provider.release(order);
    assert.deepEqual((await intents.wait(order)).result, { refunds: 1 });
    provider.assertCounts(order, { requests: 1, effects: 1 });
  });

  it("does not call once the deadline has passed", async (t) => {
    const attempts: number[] = [];
    // A slow check of the arguments stands in for a process that freezes after it has got the job.
    let frozen: Promise<boolean> | undefined;
    const input = pay.input.refine(() => (frozen ??= setTimeout(1100, true)));
    const view = await submitTo(t, { input, timeout: "1s" }, (_, call) => attempts.push(call.attempt));
    assert.deepEqual([view.state, attempts], ["succeeded", [view.attempts]]);
    assert.ok(view.attempts > 1);
  });

  it("makes no call with arguments that fail the schema", async (t) => {
    const run = (args: pay.Refund) => pay.refund(args);
    const fromZod = await submitTo(t, { input: pay.input.extend({ order: z.email() }) }, run);
    const fromJson = await submitTo(t, { input: { type: "object", required: ["note"] } }, run);
    const refined = await submitTo(t, { input: pay.input.refine(({ amount }) => amount < 9, "too much") }, run);
    assert.deepEqual(
      [fromZod.error?.code, fromJson.error?.code, refined.next],
      ["invalid_args", "invalid_args", "replan"],
    );
    assert.match(refined.error?.message ?? "", /args: too much/);
    for (const { id } of [fromZod, fromJson, refined]) provider.assertCounts(id, { requests: 0, effects: 0 });
  });

  it("keeps the success of a result that cannot be sent", async (t) => {
    const cycle: unknown[] = [];
    cycle.push(cycle);
    const deep = Array.from({ length: 200 }).reduce((inner) => [inner], 0);
    for (const result of [cycle, "x".repeat(17 << 20), "\ud800", deep]) {
      const view = await submitTo(t, {}, () => result);
      assert.deepEqual([view.state, view.attempts], ["succeeded", 1]);
    }
  });

  it("declares twins and an undo", async (t) => {
    const [semel, tool, undoTool, order] = [connect(), fresh(), fresh(), fresh()];
    const undo = { tool: undoTool, args: { order: "{{ args.order }}" }, automatic_when: "true" };
    const options = { input: pay.input, same_effect: { key: "args.order" }, undo, reference: () => "re_2" };
    semel.tool(tool, options, (args) => pay.refund(args));
    const undone = new Promise((resolve) => semel.tool(undoTool, {}, resolve));
    await startWorker(t, semel, tool);
    assert.equal((await intents.submit({ id: order, tool, args: { order, amount: 5 } })).reference, "re_2");
    const twin = await intents.submit({ id: fresh(), tool, args: { order, amount: 6 } });
    assert.deepEqual([twin.state, twin.next], ["duplicate", "stop"]);
    await intents.undo(order);
    assert.deepEqual(await undone, { order });
    assert.equal((await intents.wait(`${order}~undo`)).state, "succeeded");
    provider.assertCounts(order, { requests: 1, effects: 1 });
  });

  it("runs no more calls at once than its concurrency, and finishes them when it stops", async () => {
    const [semel, tool, stop] = [connect(), fresh(), new AbortController()];
    semel.tool(tool, { input: pay.input }, (args) => pay.refund(args));
    const working = semel.work({ concurrency: 2, signal: stop.signal });
    await declared(tool);
    const orders = [fresh(), fresh(), fresh()];
    for (const [index, order] of orders.entries()) {
      const paid = provider.hangNextReply(order);
      await intents.submit({ id: order, tool, args: { order, amount: 5 } }, { waitMs: index < 2 ? 0 : 300 });
      if (index < 2) await paid;
    }
    stop.abort();
    for (const order of orders) provider.release(order);
    await working;
    const views = await Promise.all(orders.map((order) => intents.get(order)));
    assert.deepEqual(
      views.map(({ state }) => state),
      ["succeeded", "succeeded", "ready"],
    );
  });

  it("obeys the file, and ends at a tool that it may not run or a key that is misspelled", async (t) => {
    const [semel, order] = [connect({ token: billingToken }), fresh()];
    semel.tool("billed", { input: pay.input, approval: { when: "false" } }, (args) => pay.refund(args));
    await startWorker(t, semel, "billed");
    assert.equal((await intents.submit({ id: order, tool: "billed", args: { order, amount: 5 } })).state, "held");
    await dev.approve(order);
    assert.equal((await intents.wait(order)).state, "succeeded");

    semel.tool("other", {}, () => null);
    assert.equal((await rejection(RequestError, semel.work())).code, "forbidden");
    const misspelled = connect();
    misspelled.tool(fresh(), { aproval: {} } as ToolOptions, () => null);
    await assert.rejects(misspelled.work(), /aproval/);
  });
}
