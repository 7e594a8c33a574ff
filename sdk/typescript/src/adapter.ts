// What the adapters share: one call of a framework's tool, as Semel sees it.

import type { StandardSchemaV1 } from "@standard-schema/spec";
import { Amended, Conflict, NoResult, RequestError, Stopped, Unavailable } from "./errors.js";
import type { Guarded, GuardOptions } from "./guard.js";
import { canonical, BadArgument, isRecord, toPlainJson } from "./json.js";
import type { Semel } from "./semel.js";
import type { Failure, Next, View } from "./views.js";

/** How a framework's tool is guarded. The framework has already checked the arguments against its own schema. */
export type Policy<Args> = Omit<GuardOptions<Args>, "input">;

/** What a model gets in place of a result. It is data, since frameworks and models retry errors. */
export interface Notice {
  next: Next;
  advice: string;
  id?: string;
  state?: View["state"];
  error?: Failure;
  same_as?: string;
  differs?: string[];
  /** The arguments that a person has changed. If the call took effect with those, `result` is its result. */
  amended?: string[];
  result?: unknown;
  result_truncated?: boolean;
}

export function isNotice(output: unknown): output is Notice {
  const nexts: unknown[] = ["use_result", "wait", "replan", "stop"];
  return isRecord(output) && nexts.includes(output.next) && typeof output.advice === "string";
}

export interface ToolCallParts<Args> {
  semel: Semel;
  run: string;
  name: string;
  policy: Policy<Args>;
  args: Args;
  /** Checks arguments against the framework's schema. It gives what that makes of them, or undefined if they fail. */
  parse: (args: unknown) => Promise<Args | undefined>;
  signal?: AbortSignal;
}

export function checkRun(run: string): void {
  if (typeof run !== "string" || run.trim() === "") {
    throw new TypeError('"run" must name the task, such as "ticket-881", and be the same after a restart');
  }
}

export class ToolCall<Args> {
  constructor(private readonly parts: ToolCallParts<Args>) {}

  /** Takes the call as far as it can go, and reports whether the agent must now be interrupted. */
  async mustWait(execute: (args: Args) => unknown): Promise<boolean> {
    try {
      await this.call(execute);
      return false;
    } catch (error) {
      const notice = noticeOf(error);
      if (!notice) throw error;
      return notice.next === "wait";
    }
  }

  /** Gives the call's result or a notice. Only Semel decides whether `execute` runs. */
  async output(execute: (args: Args) => unknown): Promise<unknown> {
    try {
      return toPlainJson(await this.call(execute));
    } catch (error) {
      const notice = error instanceof Unavailable ? unavailableNotice : noticeOf(error);
      if (!notice) throw error;
      return notice;
    }
  }

  /** Waits until no person is needed. It gives false if Semel was never asked, as when the tool's own rule holds the call. */
  async waitForPerson(): Promise<boolean> {
    const { semel, signal } = this.parts;
    const view = await this.find();
    if (!view) return false;
    await semel.intents.wait(view.id, { until: "actionable", signal });
    return true;
  }

  /** Cancels the call, and reports whether it certainly had no effect. */
  async cancel(): Promise<boolean> {
    const { semel, run, signal } = this.parts;
    const own = await this.find();
    if (!own) return true;
    // A twin in the same run is this action as the model worded it earlier, so the rejection is meant for it.
    const twin = own.same_as && own.next === "wait" ? await semel.intents.find(own.same_as, { signal }) : undefined;
    const view = twin?.run === run ? twin : own;
    try {
      await semel.intents.cancel(view.id, { note: "rejected in the agent's framework", signal });
    } catch (error) {
      const hasEnded = error instanceof RequestError && error.status === 409;
      if (!hasEnded) throw error;
    }
    const { state, contradicted } = await semel.intents.get(view.id, { signal });
    return state === "failed" && !contradicted;
  }

  /** Says what has become of a call that was made. It runs nothing. */
  async describe(): Promise<string> {
    const view = await this.find();
    if (!view) return JSON.stringify(unavailableNotice);
    const { id, state, advice, amended, result } = view;
    return JSON.stringify(toPlainJson({ id, state, next: view.undone ? "stop" : view.next, advice, amended, result }));
  }

  private call(execute: (args: Args) => unknown): Promise<unknown> {
    const { run, args, signal } = this.parts;
    return this.guard(execute)(args, { run, signal });
  }

  private async find(): Promise<View | undefined> {
    const { run, args, signal } = this.parts;
    try {
      return await this.guard(() => undefined).find(args, { run, signal });
    } catch (error) {
      if (error instanceof BadArgument) return undefined; // It cannot have been sent.
      throw error;
    }
  }

  private guard(execute: (args: Args) => unknown): Guarded<Args, unknown> {
    const { semel, name, policy } = this.parts;
    const anyObject = () => ({ type: "object" });
    const standard = {
      version: 1 as const,
      vendor: "semel",
      validate: (due: unknown) => this.check(due),
      jsonSchema: { input: anyObject, output: anyObject },
    };
    return semel.guard<Args>(name, { ...policy, input: { "~standard": standard } }, (due) => execute(due));
  }

  /** The job's arguments are the ones that count. They may be a twin's, or a person's, which the framework has not checked. */
  private async check(due: unknown): Promise<StandardSchemaV1.Result<Args>> {
    const { args, parse } = this.parts;
    // The framework's own object may hold what a schema has made, such as a Date.
    if (canonical(due) === canonical(args)) return { value: args };
    const parsed = await parse(due);
    // The job holds what a schema gave, so a transform must not be applied to it again.
    if (parsed !== undefined) return { value: canonical(parsed) === canonical(due) ? parsed : (due as Args) };
    // A schema that refuses its own output cannot judge the job's arguments.
    if ((await parse(toPlainJson(args))) === undefined) return { value: due as Args };
    return { issues: [{ message: "they were changed, and no longer fit the tool's schema" }] };
  }
}

const unavailableNotice: Notice = {
  next: "wait",
  advice: "The outcome cannot be read now, and the action may have happened. Do not try it another way.",
};

function noticeOf(error: unknown): Notice | undefined {
  if (error instanceof NoResult) {
    const { id, state, advice, error: failure, same_as, differs, amended, result, result_truncated } = error.view;
    const next = error instanceof Stopped ? "stop" : error.view.next;
    const done = error instanceof Amended && { result, result_truncated };
    return toPlainJson({ id, state, next, advice, error: failure, same_as, differs, amended, ...done }) as Notice;
  }
  if (error instanceof Conflict) {
    const advice =
      "This call was not made. The same action was asked for earlier with other arguments, and that may have happened. Tell a person.";
    return { next: "stop", advice, error: { code: "conflict", message: error.message } };
  }
  if (error instanceof BadArgument || (error instanceof RequestError && error.code === "too_large")) {
    const advice = "This call was not made. Correct its arguments.";
    return { next: "replan", advice, error: { code: "invalid_args", message: error.message } };
  }
  return undefined;
}
