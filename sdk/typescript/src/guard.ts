// A guard is a worker for one call of its own agent.

import type { Intents } from "./client.js";
import type { Connection } from "./connection.js";
import { Amended, Conflict, Replan, ResultLost, SemelError, Stopped, Waiting } from "./errors.js";
import { intentId, sha256 } from "./ids.js";
import type { Job, Outcome } from "./job.js";
import { BadArgument, canonical, decode, encodeRequest, isRecord } from "./json.js";
import type { Runner } from "./runner.js";
import { Moment } from "./time.js";
import type { Tool, ToolOptions } from "./tool.js";
import type { Intent, View } from "./views.js";

/** How often a refused call may be corrected under one id. */
const maxCorrections = 100;
/** An abort lets a request finish, so each is kept short. */
const requestWaitMs = 1000;

export interface GuardOptions<Args = Record<string, unknown>, Result = unknown, Input = Args> extends ToolOptions<
  Args,
  Result,
  Input
> {
  /**
   * Gives the key of the thing acted on, such as an order's number. The intent's id is `TOOL:KEY`.
   * Without it each call needs a `run`, and only calls with equal arguments in that run are one action.
   */
  id?: (args: Input) => string | number | bigint;
  /** How long a call goes on with retries and lookups before it throws `Waiting`. The default is two minutes. */
  waitMs?: number;
}

export interface CallOptions extends Omit<Intent, "id" | "tool" | "args"> {
  /** An abort in mid-call leaves the effect in doubt, until the same call is made again. */
  signal?: AbortSignal;
}

export interface Guarded<Input, Result> {
  /** Returns the stored result if the call took effect as it was asked for, now or earlier, and throws otherwise. */
  (args: Input, options?: CallOptions): Promise<Result>;
  /** Gives the intent that stands for this call, if it has been made. It runs nothing. */
  find(args: Input, options?: CallOptions): Promise<View | undefined>;
}

export interface GuardSettings {
  name: string;
  tool: Tool;
  id: ((args: never) => unknown) | undefined;
  waitMs: number;
  /** The arguments in which two calls may differ and still be the same call. */
  ignored: string[];
}

export class Guard {
  constructor(
    private readonly connection: Connection,
    private readonly runner: Runner,
    private readonly intents: Intents,
    private readonly settings: GuardSettings,
  ) {}

  async call(args: unknown, { signal, ...fields }: CallOptions = {}): Promise<unknown> {
    // The copy keeps each request the same, whatever the caller does with its object meanwhile.
    const sentArgs = copyArgs(args);
    for (const id of this.ids(args, fields.run)) {
      const intent = { ...fields, id, tool: this.settings.name, args: sentArgs };
      try {
        return await this.finish(intent, signal);
      } catch (error) {
        if (!(error instanceof Conflict)) throw error;
        const earlier = await this.intents.find(id, { signal });
        if (earlier && this.isSameCall(earlier, sentArgs)) {
          try {
            return await this.finish({ ...intent, args: askedArgs(earlier, sentArgs), run: earlier.run }, signal);
          } catch (again) {
            if (!(again instanceof Conflict)) throw again;
          }
        }
        // Only an intent that certainly had no effect, and may be planned again, gives way to the next id.
        if (earlier?.next !== "replan") throw error;
      }
    }
    throw new SemelError(`this call has been refused ${maxCorrections} times; ask a person`);
  }

  async find(args: unknown, { run, signal }: CallOptions = {}): Promise<View | undefined> {
    const sentArgs = copyArgs(args);
    let found: View | undefined;
    for (const id of this.ids(args, run)) {
      const view = await this.intents.find(id, { signal });
      if (view && this.isSameCall(view, sentArgs)) found = view;
      // An amended intent that was refused also matches its correction, which has a later id.
      if (view?.next !== "replan" || (found && !found.amended)) break;
    }
    return found;
  }

  /** The ids that a call walks, which are the same after a restart. */
  private *ids(args: unknown, run: string | undefined): Generator<string> {
    const first = intentId(this.settings.name, this.keyOf(args, run));
    yield first;
    for (let number = 2; number <= maxCorrections; number++) yield `${first}:${number}`;
  }

  private keyOf(args: unknown, run: string | undefined): string {
    const { name, id } = this.settings;
    if (!id) {
      if (!run) throw new TypeError(`the guard "${name}" cannot name this call; give it an "id", or the call a "run"`);
      return sha256(canonical([run, args])).slice(0, 32);
    }
    const key = id(args as never);
    if (typeof key === "string" && key.trim() !== "") return key;
    if (typeof key === "bigint" || (typeof key === "number" && Number.isSafeInteger(key))) return String(key);
    throw new BadArgument(
      `the key that names a call of "${name}" must be a whole number, or a string that is not blank`,
    );
  }

  private isSameCall(view: View, args: Record<string, unknown>): boolean {
    const ignored = [...this.settings.ignored, ...(view.amended ?? [])];
    const compared = (all: object) =>
      canonical(Object.fromEntries(Object.entries(all).filter(([key]) => !ignored.includes(key))));
    return view.tool === this.settings.name && !view.pruned && compared(view.args ?? {}) === compared(args);
  }

  /** Runs the intent's jobs until it is at rest or the time is up. */
  private async finish(intent: Intent, signal?: AbortSignal): Promise<unknown> {
    const { name, tool, waitMs } = this.settings;
    const body = encodeRequest({ tools: { [name]: tool.declaration }, intent });
    const began = new Moment();
    let last: Outcome | undefined;
    for (;;) {
      const reply = await this.connection.send<{ view: View; job?: Job }>({
        method: "POST",
        path: "/v1/guard",
        body,
        waitMs: requestWaitMs,
        signal,
        carriesJobs: true,
      });
      const { view, job } = reply.body;
      const timeIsUp = began.elapsedMs() >= waitMs;
      if (job) last = await this.runner.handle(tool, job, reply.sent, signal);
      else if (reply.status === 200 || timeIsUp) return resultOf(view, last);
    }
  }
}

function copyArgs(args: unknown): Record<string, unknown> {
  const copy = decode(encodeRequest(args ?? {}));
  if (!isRecord(copy)) throw new TypeError("the arguments of a guarded call must be one object");
  return copy;
}

/** An intent's arguments, with the caller's in place of those that a person has changed. Semel knows if they were the first. */
function askedArgs({ args = {}, amended = [] }: View, own: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries([
    ...Object.entries(args).filter(([key]) => !amended.includes(key)),
    ...Object.entries(own).filter(([key]) => amended.includes(key)),
  ]);
}

function resultOf(view: View, last: Outcome | undefined): unknown {
  const options = last?.error === undefined ? undefined : { cause: last.error };
  if (view.next === "wait") throw new Waiting(view, options);
  if (view.next === "replan") throw new Replan(view, options);
  if (view.next !== "use_result" || view.undone) throw new Stopped(view, options);
  if (view.amended) throw new Amended(view);
  if (!view.result_truncated && !view.pruned) return view.result;
  if (last?.answer.verdict === "succeeded") return last.answer.result;
  throw new ResultLost(view);
}
