// What the tests share: one `semel dev`, one provider, and ways to start workers and programs.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { type Options, Semel, type WorkOptions } from "semel";
import { startSemel } from "semel/testing";
import { Provider } from "./provider.js";

export const billingToken = "billing-token-0123456789";

export const dev = await startSemel({
  config: {
    workers: { billing: { token: billingToken, tools: ["billed"] } },
    tools: { billed: { worker: "billing", approval: {} } },
  },
});
export const { intents, plans } = dev.semel;

export const provider = new Provider();
process.env.PAY_URL = await provider.listen();

let count = 0;

/** A name for an order or a tool that no other test has. */
export function fresh(): string {
  count++;
  return `t${count}`;
}

export function connect(options: Options = {}): Semel {
  return new Semel({ url: dev.env.SEMEL_URL, token: dev.env.SEMEL_TOKEN, onError: () => undefined, ...options });
}

/** Runs a worker until the test ends, and resolves once it has declared its tool. */
export async function startWorker(
  t: TestContext,
  semel: Semel,
  tool: string,
  options: WorkOptions = {},
): Promise<void> {
  const stop = new AbortController();
  const working = semel.work({ ...options, signal: stop.signal });
  t.after(() => {
    stop.abort();
    return working;
  });
  await Promise.race([working, declared(tool)]);
}

export async function declared(tool: string): Promise<void> {
  const headers = { authorization: `Bearer ${dev.env.SEMEL_TOKEN}` };
  for (;;) {
    const response = await fetch(`${dev.env.SEMEL_URL}/v1/tools`, { headers });
    const { items } = (await response.json()) as { items: { name: string }[] };
    if (items.some(({ name }) => name === tool)) return;
    await setTimeout(20);
  }
}

export interface Program {
  kill(): Promise<void>;
  /** Waits for a clean end, and gives the JSON that it printed. */
  output<T>(): Promise<T>;
}

/** Starts a file of programs/ in the folder of `semel dev`, which it must find by itself. */
export function launch(t: TestContext, name: string, ...args: string[]): Program {
  const file = fileURLToPath(new URL(`programs/${name}.js`, import.meta.url));
  const env = { ...process.env, SEMEL_URL: undefined, SEMEL_TOKEN: undefined };
  const child = spawn(process.execPath, [file, ...args], { cwd: dev.folder, env });
  const ended = Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
  const kill = async () => {
    child.kill("SIGKILL");
    await ended;
  };
  t.after(kill);
  return {
    kill,
    async output<T>() {
      const [stdout, stderr] = await ended;
      assert.equal(child.exitCode, 0, stderr);
      return JSON.parse(stdout) as T;
    },
  };
}

/** Gives the error with which a promise is rejected, which must be of this class. */
export async function rejection<E>(kind: abstract new (...args: never[]) => E, promise: Promise<unknown>): Promise<E> {
  const error = await promise.then(
    (value) => assert.fail(`it returned ${JSON.stringify(value)}`),
    (thrown: unknown) => thrown,
  );
  if (!(error instanceof kind)) throw error;
  return error;
}
