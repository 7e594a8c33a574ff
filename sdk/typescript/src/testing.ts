// A real Semel for the tests of a program that uses this package.

import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmod, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findDevFile } from "./address.js";
import { Connection, segment } from "./connection.js";
import { SemelError } from "./errors.js";
import { encode } from "./json.js";
import { Relay } from "./relay.js";
import { Semel } from "./semel.js";
import { Moment, pause, within } from "./time.js";
import type { View } from "./views.js";

/** The first start may download PostgreSQL. */
const startWithinMs = 180_000;
const caseWithinMs = 30_000;
const keptLogLength = 4000;

export interface TestOptions {
  /** Keys of semel.yaml, such as `tools`. `listen` and `namespace` are chosen for you. */
  config?: Record<string, unknown>;
}

/** Starts `semel dev` on a free port, in a fresh folder and namespace. The binary is SEMEL_BINARY, or `semel` on PATH. */
export function startSemel(options: TestOptions = {}): Promise<TestSemel> {
  return TestSemel.start(options);
}

export type { TestSemel };

class TestSemel {
  /** A client with the agent's token, which may run and guard any tool. */
  readonly semel: Semel;
  /** The variables with which `new Semel()` finds this one. They stay the same through `restart`. */
  readonly env: { SEMEL_URL: string; SEMEL_TOKEN: string };
  /** The folder in which `semel dev` runs. */
  readonly folder: string;
  readonly #relay: Relay;
  #process: ChildProcess | undefined;
  readonly #kill = () => this.#process?.kill();

  private constructor(folder: string, relay: Relay, url: string, token: string) {
    this.folder = folder;
    this.#relay = relay;
    this.env = { SEMEL_URL: url, SEMEL_TOKEN: token };
    this.semel = new Semel({ url, token });
    process.on("exit", this.#kill);
  }

  static async start({ config }: TestOptions): Promise<TestSemel> {
    const folder = await mkdtemp(join(tmpdir(), "semel-test-"));
    await chmod(folder, 0o711); // Under root, PostgreSQL runs as another user, who must pass through.
    const namespace = `test_${randomBytes(8).toString("hex")}`;
    await writeFile(join(folder, "semel.yaml"), encode({ ...config, listen: "127.0.0.1:0", namespace }), {
      mode: 0o600,
    });
    const token = randomBytes(16).toString("hex");
    const relay = new Relay(token);
    const started = new TestSemel(folder, relay, await relay.listen(), token);
    try {
      await started.#launch();
    } catch (error) {
      await started.stop();
      throw error;
    }
    return started;
  }

  /** The tool's next attempt runs, and Semel hears only that its outcome is unknown. */
  loseReply(tool: string): void {
    this.#relay.losses.push(tool);
  }

  /** Waits until the intent has a case, and approves it. */
  approve(id: string): Promise<void> {
    return this.decide(id, "approve");
  }

  deny(id: string): Promise<void> {
    return this.decide(id, "deny");
  }

  /** Waits until the intent has a case, and decides it, as in `decide(id, "happened", { result })`. */
  async decide(id: string, decision: string, fields: Record<string, unknown> = {}): Promise<void> {
    const operator = new Connection({ url: this.env.SEMEL_URL, token: this.#relay.target?.operator_token ?? "" });
    const began = new Moment();
    while (began.elapsedMs() < caseWithinMs) {
      const { body } = await operator.send<{ items: Pick<View, "id">[] }>({
        method: "GET",
        path: "/v1/cases",
        query: { subject: id },
      });
      const [open] = body.items;
      if (open) {
        const path = `/v1/cases/${segment(open.id)}/decision`;
        await operator.send({ method: "POST", path, body: encode({ decision, note: "decided by a test", ...fields }) });
        return;
      }
      await pause(50, {});
    }
    throw new SemelError(
      `no case opened for ${JSON.stringify(id)} in ${caseWithinMs} ms; check the id and the tool's approval`,
    );
  }

  /** Stops Semel, runs `meanwhile`, and starts it again on the same data. */
  async restart(meanwhile?: () => unknown): Promise<void> {
    await this.#end();
    await meanwhile?.();
    await this.#launch();
  }

  /** Stops Semel, and deletes its data. Stop your workers first. */
  async stop(): Promise<void> {
    await this.#end();
    process.off("exit", this.#kill);
    this.#relay.close();
    await rm(this.folder, { recursive: true, force: true });
  }

  async #launch(): Promise<void> {
    const binary = process.env.SEMEL_BINARY || "semel";
    const child = spawn(binary, ["dev", "--json"], { cwd: this.folder, stdio: ["ignore", "pipe", "pipe"] });
    let log = "";
    child.stderr.on("data", (chunk: Buffer) => {
      log = (log + chunk.toString()).slice(-keptLogLength);
    });
    const outcome = new Promise<string>((resolve) => {
      child.stdout.once("data", () => resolve("ready"));
      child.on("close", () => resolve(`\`semel dev\` ended before it was ready:\n${log}`));
      child.on("error", () => {
        const cure = "install it with `go install ./cmd/semel` in a clone of Semel, or set SEMEL_BINARY";
        resolve(`"${binary}" cannot be run; ${cure}`);
      });
    });
    this.#process = child;
    const said = (await within(startWithinMs, outcome)) ?? `\`semel dev\` was not ready in time:\n${log}`;
    if (said !== "ready") throw new SemelError(said);
    this.#relay.target = findDevFile(this.folder);
  }

  async #end(): Promise<void> {
    const child = this.#process;
    this.#relay.target = undefined;
    if (child?.pid === undefined || child.exitCode !== null || child.signalCode !== null) return;
    child.kill();
    await once(child, "exit");
  }
}
