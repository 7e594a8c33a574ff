import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { describe, it } from "node:test";
import type { Notice } from "semel/ai";
import * as ai from "./agents/ai.js";
import * as openai from "./agents/openai-agents.js";
import type { Play, Report, Script } from "./agents/script.js";
import { connect, dev, fresh, intents, launch, provider } from "./site.js";

const [small, large] = [1500, 25000];
const paid = { refunds: 1 };
const once = { requests: 1, effects: 1 };
const never = { requests: 0, effects: 0 };

function newScript(...amounts: number[]) {
  const calls = amounts.map((amount) => ({ order: fresh(), amount }));
  const orders = calls.map(({ order }) => order) as [string, string, string];
  return { script: { run: fresh(), calls }, orders };
}

function noticeIn({ heard }: Report, index = 0): unknown[] {
  const { next, error } = heard[index] as Notice;
  return [next, error?.code];
}

export function adapterTests(): void {
  for (const [framework, { play }] of Object.entries({ ai, "openai-agents": openai })) {
    describe(framework, { concurrency: 4 }, () => {
      acrossProcesses(framework);
      inOneProcess(play);
    });
  }
  describe("ai, streaming", { concurrency: 4 }, () => inOneProcess(ai.playStreaming));

  it("heeds a rejection that already has its result, and tells the truth if it is too late", async () => {
    const { script, orders } = newScript(large, large);
    const { saved } = await ai.play(connect(), script);
    await dev.approve(`refund:${orders[1]}`);
    await ai.play(connect(), script);
    const { heard } = await ai.play(connect(), { ...script, saved, decisions: ["reject", "reject"], fromChat: true });
    const late = JSON.parse(heard[1] as string) as Notice & { result: unknown };
    assert.deepEqual([heard[0], late.next, late.result], ["rejected", "use_result", paid]);
    assert.equal((await intents.get(`refund:${orders[0]}`)).error?.code, "canceled");
    provider.assertCounts(orders[0], never);
    provider.assertCounts(orders[1], once);
  });

  it("protects the sample agent in at most 8 lines", async (t) => {
    const source = await readFile(new URL("programs/sample.js", import.meta.url), "utf8");
    const added = source.split("\n").filter((line) => line.endsWith("// +"));
    assert.ok(added.length > 0 && added.length <= 8, added.join("\n"));
    const order = fresh();
    const first = launch(t, "sample", fresh(), order);
    await dev.approve(`refund:${order}`);
    assert.deepEqual(await first.output(), [paid]);
    assert.deepEqual(await launch(t, "sample", fresh(), order).output(), [paid]);
    provider.assertCounts(order, once);
  });
}

function acrossProcesses(framework: string): void {
  it("makes one effect through a crash and a rerun", async (t) => {
    const { script, orders } = newScript(small);
    const arrived = provider.hangNextReply(orders[0]);
    const first = launch(t, "agent", framework, JSON.stringify(script));
    await arrived;
    await first.kill();
    const rerun = await launch(t, "agent", framework, JSON.stringify(script)).output<Report>();
    assert.deepEqual(rerun.heard, [paid]);
    provider.assertCounts(orders[0], { requests: 2, effects: 1 });
  });

  it("goes on after an approval that comes when the process has ended", async (t) => {
    const { script, orders } = newScript(large);
    const { held, saved } = await launch(t, "agent", framework, JSON.stringify(script)).output<Report>();
    assert.equal(held, 1);
    await dev.approve(`refund:${orders[0]}`);
    provider.assertCounts(orders[0], never);
    const resumed = await launch(t, "agent", framework, JSON.stringify({ ...script, saved })).output<Report>();
    assert.deepEqual(resumed.heard, [paid]);
    provider.assertCounts(orders[0], once);
  });
}

function inOneProcess(playWith: Play): void {
  const play = (script: Script) => playWith(connect(), script);

  it("tells the model of a denial as data", async () => {
    const { script, orders } = newScript(large);
    const { saved } = await play(script);
    await dev.deny(`refund:${orders[0]}`);
    assert.deepEqual(noticeIn(await play({ ...script, saved })), ["stop", "denied"]);
    provider.assertCounts(orders[0], never);
  });

  it("runs an amended call, and tells the model so", async () => {
    const { script, orders } = newScript(large);
    const { saved } = await play(script);
    await dev.decide(`refund:${orders[0]}`, "approve", { args: { amount: 20000 } });
    const [notice] = (await play({ ...script, saved })).heard as [Notice];
    assert.deepEqual([notice.next, notice.amended, notice.result], ["use_result", ["amount"], paid]);
    assert.match(notice.advice, /^A person changed "amount" to 20000/);
    assert.deepEqual(provider.amounts(orders[0]), ["20000"]);
  });

  it("runs no amended call that breaks the schema, or that is rejected in the framework", async () => {
    const { script, orders } = newScript(large, large);
    const { saved } = await play(script);
    await dev.decide(`refund:${orders[0]}`, "approve", { args: { amount: -5 } });
    await dev.decide(`refund:${orders[1]}`, "approve", { args: { amount: 20000 } });
    assert.deepEqual(noticeIn(await play({ ...script, saved, decisions: [null, "reject"] })), ["replan", "semantic"]);
    assert.equal((await intents.get(`refund:${orders[1]}`)).error?.code, "canceled");
    for (const order of orders) provider.assertCounts(order, never);
  });

  it("cancels a call that is rejected in the framework", async () => {
    const { script, orders } = newScript(large);
    const { saved } = await play(script);
    await dev.approve(`refund:${orders[0]}`);
    assert.deepEqual((await play({ ...script, saved, decisions: ["reject"] })).heard, ["rejected"]);
    assert.deepEqual(noticeIn(await play(script)), ["stop", "canceled"]);
    provider.assertCounts(orders[0], never);
  });

  it("tells the truth when the rejection comes after the effect", async () => {
    const { script, orders } = newScript(large);
    const { saved } = await play(script);
    await dev.approve(`refund:${orders[0]}`);
    await play(script);
    assert.deepEqual((await play({ ...script, saved, decisions: ["reject"] })).heard, [paid]);
    provider.assertCounts(orders[0], once);
  });

  it("holds two calls of one turn, each with its own outcome, beside one that runs", async () => {
    const { script, orders } = newScript(large, large, small);
    const { held, saved } = await play(script);
    assert.equal(held, 2);
    const resumed = play({ ...script, saved });
    await dev.approve(`refund:${orders[1]}`);
    await dev.deny(`refund:${orders[0]}`);
    const report = await resumed;
    assert.deepEqual([noticeIn(report), ...report.heard.slice(1)], [["stop", "denied"], paid, paid]);
    assert.deepEqual(
      orders.map((order) => provider.amounts(order)),
      [[], ["25000"], ["1500"]],
    );
  });

  it("cancels a rejected call while another is still held", async () => {
    const { script, orders } = newScript(large, large);
    const { saved } = await play(script);
    const resumed = play({ ...script, saved, decisions: [null, "reject"] });
    assert.equal((await intents.wait(`refund:${orders[1]}`)).error?.code, "canceled");
    await dev.approve(`refund:${orders[0]}`);
    assert.deepEqual((await resumed).heard, [paid, "rejected"]);
  });

  it("does not take the framework's approval for Semel's", async () => {
    const { script, orders } = newScript(large);
    const { saved } = await play(script);
    const report = await play({ ...script, saved, decisions: ["approve"], skipResume: true });
    assert.deepEqual(noticeIn(report), ["wait", undefined]);
    provider.assertCounts(orders[0], never);
  });

  it("keeps the tool's own approval rule", async () => {
    const { script, orders } = newScript(small, small);
    const { held, saved } = await play({ ...script, ownApproval: true });
    assert.equal(held, 2);
    provider.assertCounts(orders[0], never);
    const { heard } = await play({ ...script, ownApproval: true, saved, decisions: ["approve", "reject"] });
    assert.deepEqual(heard, [paid, "rejected"]);
    provider.assertCounts(orders[1], never);
  });

  it("tells the model of a refusal and of a changed call as data", async () => {
    const [run, order] = [fresh(), fresh()];
    const ask = (amount: number) => play({ run, calls: [{ order, amount }] });
    assert.deepEqual(noticeIn(await ask(13)), ["replan", "semantic"]);
    assert.deepEqual((await ask(14)).heard, [paid]);
    assert.deepEqual(noticeIn(await ask(15)), ["stop", "conflict"]);
    assert.deepEqual(provider.amounts(order), ["14"]);
  });

  it("tells the model of arguments that cannot be sent as data", async () => {
    const orders = [" ", "\ud800", "x".repeat(2 << 20)];
    const { heard } = await play({ run: fresh(), calls: orders.map((order) => ({ order, amount: small })) });
    assert.deepEqual(
      heard.map((notice) => (notice as Notice).next),
      ["replan", "replan", "replan"],
    );
  });

  /** Has a call held, and then one for another amount, which is its duplicate. */
  async function holdTwins() {
    const [run, order] = [fresh(), fresh()];
    await play({ run, withoutId: true, calls: [{ order, amount: large }] });
    const { value: twin } = (await intents.list({ run }).next()) as { value: { id: string } };
    const script = { run, withoutId: true, calls: [{ order, amount: large + 1 }] };
    const { held, saved } = await play(script);
    assert.equal(held, 1);
    return { script: { ...script, saved }, order, twin: twin.id };
  }

  it("finishes the approved twin of a changed call, and does not call that call done", async () => {
    const { script, order, twin } = await holdTwins();
    const resumed = play(script);
    await dev.approve(twin);
    assert.deepEqual(noticeIn(await resumed), ["stop", undefined]);
    assert.deepEqual(provider.amounts(order), ["25000"]);
  });

  it("cancels the held twin of a rejected call", async () => {
    const { script, order, twin } = await holdTwins();
    assert.deepEqual((await play({ ...script, decisions: ["reject"] })).heard, ["rejected"]);
    assert.equal((await intents.get(twin)).error?.code, "canceled");
    provider.assertCounts(order, never);
  });
}
