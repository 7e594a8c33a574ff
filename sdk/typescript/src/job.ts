// Runs one job, at most once, and works out what may be said of it.

import { AsyncLocalStorage } from "node:async_hooks";
import { types } from "node:util";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { SemelError } from "./errors.js";
import { Fatal, Pending, Refused, Transient } from "./marks.js";
import { causes, describeError } from "./report.js";
import type { Moment } from "./time.js";
import type { Call, Finding, Tool } from "./tool.js";

export interface Job extends Omit<Call, "signal"> {
  kind: "attempt" | "lookup";
  receipt: string;
  args: unknown;
  deadline_ms: number;
}

export interface Answer extends Partial<Finding> {
  verdict?: "succeeded" | "pending" | "transient" | "semantic" | "fatal" | "unknown";
  detail?: string;
  not_sent?: boolean;
  retry_after_ms?: number;
}

export interface Outcome {
  answer: Answer;
  /** What was thrown. It stays in this process. */
  error?: unknown;
}

const calls = new AsyncLocalStorage<Call>();
/** The attempts whose functions are running in this process. */
const runningAttempts = new Set<Job>();

/** The call that is being run, for a function that a framework calls with arguments of its own. */
export function currentCall(): Call {
  const call = calls.getStore();
  if (!call) throw new SemelError("currentCall() works only inside a function that a worker or a guard runs");
  return call;
}

/** It never rejects. `sent` is when the request that brought the job began. */
export async function runJob(tool: Tool, job: Job, sent: Moment, callerSignal?: AbortSignal): Promise<Outcome> {
  let checked: StandardSchemaV1.Result<unknown>;
  try {
    checked = await tool.validate(job.args);
  } catch (error) {
    return { answer: notCalled(job, "semantic", `checking the arguments threw ${describeError(error)}`), error };
  }
  if (checked.issues) return { answer: notCalled(job, "semantic", describeIssues(checked.issues)) };

  const deadline = new AbortController();
  const signal = callerSignal ? AbortSignal.any([callerSignal, deadline.signal]) : deadline.signal;
  const { key, id, agent, run, attempt, reference, traceparent } = job;
  const call: Call = { key, id, tool: job.tool, agent, run, attempt, reference, traceparent, signal };
  const perform = job.kind === "lookup" ? tool.find : tool.run;
  if (!perform) return { answer: notCalled(job, "fatal", "the code declares no lookup") };
  const expire = () => deadline.abort(new DOMException("the call's deadline has passed", "TimeoutError"));
  const isEarly = job.kind === "lookup" && [...runningAttempts].some((attempt) => attempt.key === key);
  if (job.kind === "attempt") runningAttempts.add(job);
  const timer = setTimeout(expire, Math.max(job.deadline_ms - sent.elapsedMs(), 0));
  try {
    if (signal.aborted) return { answer: notCalled(job, "transient", "the caller gave up before the call") };
    // Nothing may be awaited between this check and the call: past the deadline, Semel counts on there being none.
    if (sent.elapsedMs() >= job.deadline_ms) {
      return { answer: notCalled(job, "transient", "the deadline passed before the call") };
    }
    const value = await calls.run(call, perform, checked.value, call);
    if (job.kind === "lookup") return { answer: answerForFinding(value as Finding, isEarly) };
    return { answer: answerForResult(tool, value) };
  } catch (error) {
    if (job.kind === "attempt") return { answer: answerForError(error, signal), error };
    return { answer: { finding: "inconclusive", detail: `the lookup threw ${describeError(error)}` }, error };
  } finally {
    clearTimeout(timer);
    runningAttempts.delete(job);
  }
}

function notCalled(job: Job, verdict: Answer["verdict"], detail: string): Answer {
  return job.kind === "lookup" ? { finding: "inconclusive", detail } : { verdict, detail, not_sent: true };
}

function describeIssues(issues: readonly StandardSchemaV1.Issue[]): string {
  const lines = issues.map(({ path = [], message }) => {
    const keys = path.map((part) => String(typeof part === "object" ? part.key : part));
    return `${["args", ...keys].join(".")}: ${message}`;
  });
  return lines.join("; ");
}

function answerForResult(tool: Tool, result: unknown): Answer {
  if (result instanceof Pending) return { verdict: "pending", reference: result.reference };
  if (result instanceof Error)
    return { verdict: "unknown", detail: `the function returned ${describeError(result)}; throw it` };
  if (typeof result === "function" || types.isGeneratorObject(result) || holdsPromise(result)) {
    return { verdict: "unknown", detail: "the function returned unfinished work; await it, and return its result" };
  }
  try {
    return { verdict: "succeeded", result, reference: tool.reference?.(result) };
  } catch {
    return { verdict: "succeeded", result }; // The effect happened, whatever its name is.
  }
}

/** Looks through arrays and plain objects. It runs no getter, since one could throw. */
function holdsPromise(result: unknown): boolean {
  const values = new Set([result]);
  for (const value of values) {
    if (value instanceof Promise) return true;
    if (typeof value !== "object" || value === null) continue;
    if (!Array.isArray(value) && Object.getPrototypeOf(value) !== Object.prototype) continue;
    for (const key of Object.keys(value)) values.add(Object.getOwnPropertyDescriptor(value, key)?.value);
  }
  return false;
}

const findings: unknown[] = ["found", "pending", "failed", "absent", "inconclusive"];

/** `isEarly` says that the lookup began while an attempt's function was still running. */
function answerForFinding(given: Finding | undefined, isEarly: boolean): Answer {
  if (!given || !findings.includes(given.finding)) {
    return { finding: "inconclusive", detail: `the lookup must return a "finding": ${findings.join(", ")}` };
  }
  // Semel takes an attempt to have ended at its deadline, but nothing stops a function.
  if (isEarly && given.finding === "absent") {
    return { finding: "inconclusive", detail: "the lookup saw nothing, but an attempt is still running" };
  }
  return { finding: given.finding, result: given.result, reference: given.reference, count: given.count };
}

function answerForError(error: unknown, signal: AbortSignal): Answer {
  // A request that was given up may still arrive, even if the function wraps the abort in a mark.
  if (signal.aborted || causes(error).some(({ name }) => name === "AbortError" || name === "TimeoutError")) {
    return { verdict: "unknown", detail: "the function was aborted in mid-call" };
  }
  if (error instanceof Refused) return { verdict: "semantic", detail: error.message };
  if (error instanceof Fatal) return { verdict: "fatal", detail: error.message };
  if (error instanceof Transient) {
    return { verdict: "transient", detail: error.message, retry_after_ms: error.retryAfterMs };
  }
  return { verdict: "unknown", detail: `the function threw ${describeError(error)}` };
}
