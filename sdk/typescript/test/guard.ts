import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { it } from "node:test";
import { Amended, Conflict, type GuardOptions, Refused, Replan, ResultLost, Stopped, Transient, Waiting } from "semel";
import { z } from "zod";
import * as pay from "./pay.js";
import { connect, dev, fresh, intents, launch, provider, rejection } from "./site.js";

/** A guard with a tool of its own, an order, and the id of that order's refund. */
function newRefund(options: GuardOptions<pay.Refund & { note?: string }, pay.Receipt> = {}) {
  const [tool, order] = [fresh(), fresh()];
  const refund = connect().guard<pay.Refund & { note?: string }, pay.Receipt>(
    tool,
    { input: pay.input, id: (args) => args.order, retry: { initial: "10ms" }, ...options },
    async (args, call) => {
      if (args.amount === 13) throw new Refused("unlucky");
      return pay.refund(args, options.idempotency && call.key, call.signal).catch((error: unknown) => {
        throw call.signal.aborted ? new Transient("aborted") : error;
      });
    },
  );
  return { refund, tool, order, id: `${tool}:${order}`, args: { order, amount: 1500 } };
}

export function guardTests(): void {
  it("makes one effect through a kill in mid-call", async (t) => {
    const order = fresh();
    const paid = provider.hangNextReply(order);
    const first = launch(t, "guard", order);
    await paid;
    await first.kill();
    assert.deepEqual(await launch(t, "guard", order).output(), { refunds: 1 });
    provider.assertCounts(order, { requests: 2, effects: 1 });
  });

  it("makes one effect through a reply that the provider or the test helper loses", async () => {
    for (const loser of ["provider", "helper"]) {
      const { refund, tool, order, args } = newRefund({ idempotency: "24h" });
      if (loser === "provider") provider.loseNextReply(order);
      else dev.loseReply(tool);
      assert.deepEqual(await refund(args), { refunds: 1 });
      provider.assertCounts(order, { requests: 2, effects: 1 });
    }
  });

  it("gives the stored result to calls at the same time, later, and in another run", async () => {
    const { refund, order, args } = newRefund();
    const results = await Promise.all([refund(args), refund(args), refund(args)]);
    results.push(await refund(args), await refund(args, { run: "another" }));
    assert.deepEqual(results, Array(5).fill({ refunds: 1 }));
    provider.assertCounts(order, { requests: 1, effects: 1 });
  });

  it("throws for a doubt until a person settles it", async () => {
    const { refund, order, id, args } = newRefund();
    provider.loseNextReply(order);
    assert.ok((await rejection(Waiting, refund(args))).cause instanceof TypeError);
    await rejection(Waiting, refund(args));
    await dev.decide(id, "happened", { result: { refunds: 1 } });
    assert.deepEqual(await refund(args), { refunds: 1 });
    provider.assertCounts(order, { requests: 1, effects: 1 });
  });

  it("throws for a changed call, unless only what it ignores has changed", async () => {
    const { refund, order, args } = newRefund({ same_effect: { ignore: ["note"] } });
    await refund({ ...args, note: "late" });
    await rejection(Conflict, refund({ ...args, amount: 9000 }));
    assert.deepEqual(await refund({ ...args, note: "it was late" }), { refunds: 1 });
    assert.deepEqual(provider.amounts(order), ["1500"]);
  });

  it("runs an amended call and throws for it, in any run", async () => {
    const { refund, order, id, args } = newRefund({ approval: { amend: ["amount"] }, about: ["args.order"] });
    await rejection(Waiting, refund(args));
    await dev.decide(id, "approve", { args: { amount: 400 } });
    for (const run of [undefined, undefined, "another"]) {
      const { view } = await rejection(Amended, refund(args, { run }));
      assert.deepEqual([view.amended, view.result, view.about], [["amount"], { refunds: 1 }, [order]]);
    }
    await rejection(Conflict, refund({ order, amount: 1100 }));
    assert.deepEqual(provider.amounts(order), ["400"]);
  });

  it("takes a corrected call after an amended one was refused", async () => {
    const { refund, order, id, args } = newRefund({ approval: { when: "args.amount > 100", amend: ["amount"] } });
    await rejection(Waiting, refund(args));
    await dev.decide(id, "approve", { args: { amount: 13 } });
    await rejection(Replan, refund(args));
    await refund({ order, amount: 14 });
    assert.equal((await refund.find({ order, amount: 14 }))?.id, `${id}:2`);
    assert.deepEqual(provider.amounts(order), ["14"]);
  });

  it("does not take one person for two approvers", async () => {
    const { refund, order, id, args } = newRefund({ approval: { approvers: 2 } });
    await rejection(Waiting, refund(args));
    await dev.approve(id);
    await dev.approve(id);
    await rejection(Waiting, refund(args));
    provider.assertCounts(order, { requests: 0, effects: 0 });
  });

  it("throws for a duplicate that differs", async () => {
    const { refund, order, args } = newRefund({ id: undefined, same_effect: { key: "args.order" } });
    await refund(args, { run: order });
    const { view } = await rejection(Stopped, refund({ ...args, amount: 9000 }, { run: order }));
    assert.deepEqual([view.differs, provider.amounts(order)], [["amount"], ["1500"]]);
  });

  it("takes a corrected call after a refusal, once", async () => {
    const { refund, order, id, args } = newRefund();
    await rejection(Replan, refund({ order, amount: -1 }));
    assert.match((await rejection(Replan, refund({ order, amount: 13 }))).message, /unlucky/);
    await refund(args);
    await refund(args);
    await rejection(Conflict, refund({ order, amount: 7 }));
    assert.equal((await refund.find(args))?.id, `${id}:3`);
    provider.assertCounts(order, { requests: 1, effects: 1 });
  });

  it("runs after an approval, and never after a denial", async () => {
    const approved = newRefund({ approval: {} });
    await rejection(Waiting, approved.refund(approved.args));
    const actionable = intents.wait(approved.id, { until: "actionable" });
    await dev.approve(approved.id);
    await actionable;
    provider.assertCounts(approved.order, { requests: 0, effects: 0 });
    assert.deepEqual(await approved.refund(approved.args), { refunds: 1 });

    const { refund, order, id, args } = newRefund({ approval: { when: "args.amount > 100" } });
    await rejection(Waiting, refund(args));
    await dev.deny(id);
    await rejection(Stopped, refund(args));
    await rejection(Conflict, refund({ order, amount: 99 }));
    provider.assertCounts(order, { requests: 0, effects: 0 });
  });

  it("leaves a doubt after an abort in mid-call", async () => {
    const { refund, order, id, args } = newRefund();
    const [paid, caller] = [provider.hangNextReply(order), new AbortController()];
    const call = refund(args, { signal: caller.signal });
    await paid;
    caller.abort();
    await assert.rejects(call, { name: "AbortError" });
    assert.equal((await intents.get(id)).state, "unknown");
    await rejection(Waiting, refund(args));
    provider.assertCounts(order, { requests: 1, effects: 1 });
  });

  it("takes neither unfinished work nor a returned error for a success", async () => {
    function* steps() {
      yield 1;
    }
    async function* stream() {
      yield await Promise.resolve(1);
    }
    for (const result of [steps(), stream(), () => 1, { refunds: [Promise.resolve(1)] }, new Refused("no")]) {
      const call = connect().guard(fresh(), { id: () => 1 }, () => result);
      assert.equal((await rejection(Waiting, call({}))).view.state, "unknown");
    }
    assert.throws(() => connect().guard(fresh(), {}, stream), /is a generator/);
  });

  it("does not count absent while the function still runs", async () => {
    const [order, events] = [fresh(), new EventEmitter()];
    const find = () => ({ finding: "absent" as const });
    const lookup = { find, settles_within: "10ms", every: "10ms", escalate_after: "100ms" };
    const options = { id: () => order, timeout: "1s", retry: { initial: "10ms" }, lookup };
    const refund = connect().guard(fresh(), options, async (_, call) => {
      if (call.attempt === 1) await once(events, "release");
      return pay.refund({ order, amount: 5 });
    });
    const { view } = await rejection(Waiting, refund({}));
    events.emit("release");
    assert.equal((await intents.wait(view.id)).state, "succeeded");
    provider.assertCounts(order, { requests: 1, effects: 1 });
  });

  it("throws when its time is up", async () => {
    const { refund, order, args } = newRefund({ waitMs: 0 });
    const { view } = await rejection(Waiting, refund(args, { not_before: new Date(Date.now() + 3_600_000) }));
    assert.equal(view.state, "ready");
    provider.assertCounts(order, { requests: 0, effects: 0 });
  });

  it("keeps every digit", async () => {
    const order = fresh();
    const input = z.object({ order: z.string(), amount: z.coerce.bigint() });
    const refund = connect().guard(fresh(), { input, id: (args) => args.order }, (args) =>
      pay.refund(args).then(() => args.amount),
    );
    assert.equal(await refund({ order, amount: 9007199254740993n }), 9007199254740993n);
    assert.deepEqual(provider.amounts(order), ["9007199254740993"]);
  });

  it("never passes off part of a result as the whole", async () => {
    const large = "x".repeat(2 << 20);
    const call = connect().guard(fresh(), { id: () => 1 }, () => large);
    assert.ok((await call({})) === large);
    assert.equal((await rejection(ResultLost, call({}))).view.state, "succeeded");
  });

  it("makes a good id of any key, and refuses a call that it cannot name", async () => {
    const tool = fresh();
    const call = connect().guard(tool, { id: (args) => args.key as string }, (_, { id }) => id);
    assert.equal(await call({ key: "a@b.c:2~é" }), `${tool}:a@b.c%3A2%7E%C3%A9`);
    assert.notEqual(await call({ key: "k".repeat(300) }), await call({ key: "k".repeat(301) }));
    await assert.rejects(call({}), /must be a whole number, or a string/);
    await assert.rejects(connect().guard(fresh(), {}, () => null)({}), /give it an "id"/);
  });
}
