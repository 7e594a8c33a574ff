import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { it, type TestContext } from "node:test";
import { Conflict, Refused, RequestError, SemelError, Unavailable } from "semel";
import { startSemel } from "semel/testing";
import * as pay from "./pay.js";
import { connect, dev, fresh, intents, plans, provider, rejection, startWorker } from "./site.js";

async function serve(t: TestContext, listener: http.RequestListener): Promise<string> {
  const server = http.createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Starts a worker, and gives its tool's name once Semel knows that. */
async function startRefunds(t: TestContext, approval?: object): Promise<string> {
  const [semel, tool] = [connect(), fresh()];
  semel.tool(tool, { input: pay.input, approval }, (args) => {
    if (args.amount === 13) throw new Refused("unlucky");
    return pay.refund(args);
  });
  await startWorker(t, semel, tool);
  return tool;
}

export function clientTests(): void {
  it("sends a request again until it hears", async (t) => {
    const [tool, order] = [await startRefunds(t), fresh()];
    let requests = 0;
    const url = await serve(t, (request, response) => {
      requests++;
      const number = requests;
      const { method, headers } = request;
      const forwarded = http.request(dev.env.SEMEL_URL + (request.url ?? ""), { method, headers }, (reply) => {
        if (number === 1) response.destroy();
        else reply.pipe(response.writeHead(number === 2 ? 503 : 200));
      });
      request.pipe(forwarded);
    });
    const view = await connect({ url }).intents.submit({ id: order, tool, args: { order, amount: 5 } });
    assert.deepEqual([view.next, view.seen_before, requests], ["use_result", true, 3]);
    provider.assertCounts(order, { requests: 1, effects: 1 });
  });

  it("gives up in the end, and says what to do", async (t) => {
    const url = await serve(t, (_, response) => response.destroy());
    const error = await rejection(Unavailable, connect({ url, retryForMs: 200 }).intents.get("a"));
    assert.match(error.message, /ECONNRESET.*same call again/);
  });

  it("takes no other server's reply for a view", async (t) => {
    const url = await serve(t, (_, response) => response.end("<html>"));
    await assert.rejects(connect({ url }).intents.get("a"), /not one of Semel's/);
  });

  it("never calls a changed request done", async (t) => {
    const [tool, order] = [await startRefunds(t), fresh()];
    await intents.submit({ id: order, tool, args: { order, amount: 5 } });
    const error = await rejection(Conflict, intents.submit({ id: order, tool, args: { order, amount: 6 } }));
    assert.deepEqual(error.differs, ["args"]);
    assert.deepEqual(provider.amounts(order), ["5"]);
  });

  it("keeps every digit, and refuses a number that may have lost some", async (t) => {
    const [semel, tool] = [connect(), fresh()];
    semel.tool(tool, {}, (args) => args);
    await startWorker(t, semel, tool);
    const args = '{"large": 9007199254740993, "long": 0.12345678901234567890123, "small": 1.5}';
    const result = (await intents.submit({ id: fresh(), tool, args })).result as Record<string, object>;
    assert.deepEqual([result.large, result.small], [9007199254740993n, 1.5]);
    assert.equal((result.long as { value: string }).value, "0.12345678901234567890123");
    for (const amount of [2 ** 53, NaN]) {
      await assert.rejects(intents.submit({ id: fresh(), tool, args: { amount } }), RangeError);
    }
  });

  it("reaches any id, and lists a run", async (t) => {
    const [tool, run] = [await startRefunds(t), fresh()];
    const ids = [".", "..", "a/b?c#d %e", "é"];
    for (const id of ids) {
      await intents.submit({ id, tool, run, args: { order: fresh(), amount: 5 } });
      assert.equal((await intents.get(id)).id, id);
    }
    const listed = [];
    for await (const view of intents.list({ run })) listed.unshift(view.id);
    assert.deepEqual(listed, ids);
    assert.equal(await intents.find("nobody's"), undefined);
  });

  it("waits through an approval, for a duplicate too", async (t) => {
    const [tool, order] = [await startRefunds(t, {}), fresh()];
    const intent = { tool, run: order, args: { order, amount: 5 } };
    assert.equal((await intents.submit({ id: order, ...intent })).state, "held");
    const twin = await intents.submit({ id: fresh(), ...intent });
    assert.equal((await intents.wait(twin.id, { waitMs: 50 })).next, "wait");
    const settled = intents.wait(twin.id);
    await dev.approve(order);
    const { state, next, result } = await settled;
    assert.deepEqual([state, next, result], ["duplicate", "use_result", { refunds: 1 }]);
  });

  it("cancels, and ends a wait at an abort", async (t) => {
    const [tool, order] = [await startRefunds(t, {}), fresh()];
    await intents.submit({ id: order, tool, args: { order, amount: 5 } });
    await assert.rejects(intents.wait(order, { signal: AbortSignal.timeout(50) }), { name: "TimeoutError" });
    assert.equal((await intents.cancel(order)).error?.code, "canceled");
    provider.assertCounts(order, { requests: 0, effects: 0 });
  });

  it("runs a plan, and resumes it", async (t) => {
    const [tool, id, first, second] = [await startRefunds(t), fresh(), fresh(), fresh()];
    const steps = [
      { name: "a", tool, args: { order: first, amount: 5 } },
      { name: "b", tool, args: { order: second, amount: 13 } },
    ];
    assert.equal((await plans.submit({ id, steps })).state, "stalled");
    await plans.resume(id, { replaces: `${id}~b`, args: { order: second, amount: 14 } });
    assert.equal((await plans.wait(id)).state, "succeeded");
    assert.deepEqual([provider.amounts(first), provider.amounts(second)], [["5"], ["14"]]);
  });

  it("names the cure for a bad address, and quotes no secret", async () => {
    const unknown = await rejection(RequestError, connect({ token: "hunter2" }).intents.get("a"));
    assert.equal(unknown.code, "unauthorized");
    const url = dev.env.SEMEL_URL.replace("//", "//ann:hunter2@");
    for (const options of [{ url }, { token: "hunter2\nx" }, { token: "" }]) {
      const { message } = await rejection(SemelError, connect(options).intents.get("a"));
      assert.match(message, /SEMEL_TOKEN|HOST:8470/);
      assert.doesNotMatch(message, /hunter2/);
    }
  });

  it("has a test helper that says why Semel did not start", async (t) => {
    await assert.rejects(startSemel({ config: { toolz: {} } }), /toolz/);
    const binary = process.env.SEMEL_BINARY;
    t.after(() => (process.env.SEMEL_BINARY = binary));
    process.env.SEMEL_BINARY = `${dev.folder}/missing`;
    await assert.rejects(startSemel(), /go install/);
  });
}
