// The adapter for the Vercel AI SDK.

import {
  asSchema,
  type InferToolInput,
  type ModelMessage,
  type Tool,
  type ToolApprovalResponse,
  type ToolCallPart,
  type ToolResultPart,
  type ToolSet,
} from "ai";
import { checkRun, isNotice, type Policy, ToolCall } from "./adapter.js";
import type { Semel } from "./semel.js";

export type { Notice, Policy } from "./adapter.js";

export interface ProtectOptions<Tools extends ToolSet> {
  /** Names the task, such as `ticket-881`. It must be the same after a restart. */
  run: string;
  /** The tools to guard. The others are left as they are. */
  guard: { [Name in keyof Tools]?: Policy<InferToolInput<Tools[Name]>> };
}

export interface Protected<Tools extends ToolSet> {
  /** Give these to the model. A guarded one may answer with a `Notice` in place of its result. */
  tools: Tools;
  /**
   * Gives the messages with which to go on. It cancels the calls that were rejected in them, waits until no
   * held call needs a person, and answers those calls' approval requests. With none, it changes nothing.
   */
  resume: (messages: ModelMessage[], options?: { signal?: AbortSignal }) => Promise<ModelMessage[]>;
}

type CallFor = (name: string, args: unknown, signal?: AbortSignal) => ToolCall<unknown>;

/** Makes some of an agent's tools take effect at most once. A call that must wait becomes an approval request. */
export function protect<Tools extends ToolSet>(
  semel: Semel,
  tools: Tools,
  { run, guard }: ProtectOptions<Tools>,
): Protected<Tools> {
  checkRun(run);
  const policies = new Map(Object.entries(guard) as [string, Policy<unknown>][]);
  const callFor: CallFor = (name, args, signal) => {
    const description = tools[name]?.description;
    const policy = { description: typeof description === "string" ? description : undefined, ...policies.get(name) };
    const parse = async (value: unknown) => {
      const checked = await asSchema((tools[name] as AnyTool)?.inputSchema).validate?.(value);
      if (!checked) return value; // A plain JSON Schema checks nothing, for the model either.
      return checked.success ? checked.value : undefined;
    };
    return new ToolCall({ semel, run, name, policy, args, parse, signal });
  };
  const guarded = [...policies.keys()].map((name) => [name, guardTool(name, tools[name] as AnyTool, callFor)] as const);
  return {
    tools: { ...tools, ...Object.fromEntries(guarded) },
    resume: (messages, { signal } = {}) =>
      resume(messages, ({ toolName, input }) =>
        policies.has(toolName) ? callFor(toolName, input, signal) : undefined,
      ),
  };
}

type AnyTool = Tool<unknown, unknown> | undefined;

function guardTool(name: string, tool: AnyTool, callFor: CallFor): AnyTool {
  if (!tool?.execute) throw new TypeError(`"${name}" cannot be guarded; name a tool that has an "execute"`);
  const { execute, needsApproval, onInputAvailable, toModelOutput } = tool;
  // The SDK gives needsApproval no signal, but it calls onInputAvailable just before.
  const signals = new WeakMap<object, AbortSignal | undefined>();
  return {
    ...tool,
    outputSchema: undefined, // A notice would not pass it.
    onInputAvailable(options) {
      signals.set(options.input as object, options.abortSignal);
      return onInputAvailable?.call(tool, options);
    },
    // Only here can a tool interrupt the agent, and only by making the call can it learn whether it must.
    async needsApproval(input, options) {
      // The SDK asks again on resuming. After a false it would tell the model "denied" of a call that may have been paid.
      if (openRequests(options.messages).some(({ call }) => call.toolCallId === options.toolCallId)) return true;
      if (typeof needsApproval === "function" ? await needsApproval(input, options) : needsApproval) return true;
      const abortSignal = signals.get(input as object);
      const call = callFor(name, input, abortSignal);
      return call.mustWait((args) => lastValue(execute.call(tool, args, { ...options, abortSignal })));
    },
    execute(input, options) {
      return callFor(name, input, options.abortSignal).output((args) => lastValue(execute.call(tool, args, options)));
    },
    toModelOutput:
      toModelOutput &&
      ((options) =>
        isNotice(options.output)
          ? { type: "text", value: JSON.stringify(options.output) }
          : toModelOutput.call(tool, options)),
  };
}

/** A tool may stream its results, of which the last one counts. */
async function lastValue(output: unknown): Promise<unknown> {
  if (typeof output !== "object" || output === null || !(Symbol.asyncIterator in output)) return output;
  let last: unknown;
  for await (last of output as AsyncIterable<unknown>);
  return last;
}

interface ApprovalRequest {
  approvalId: string;
  call: ToolCallPart;
  response?: ToolApprovalResponse;
  result?: ToolResultPart;
  /** The SDK will still act on its response: it has no result, and nobody has spoken since. */
  isOpen: boolean;
}

type GuardedCallOf = (call: ToolCallPart) => ToolCall<unknown> | undefined;

/** The approval requests of the model's last turn. An earlier turn may have the same call ids. */
function lastRequests(messages: ModelMessage[]): ApprovalRequest[] {
  const turnAt = messages.findLastIndex(({ role }) => role === "assistant");
  const turn = messages[turnAt];
  if (turn?.role !== "assistant" || typeof turn.content === "string") return [];
  const asked = turn.content;
  const later = messages.slice(turnAt + 1);
  const answered = later.flatMap((message) => (message.role === "tool" ? message.content : []));
  const calls = asked.filter((part) => part.type === "tool-call");
  const responses = answered.filter((part) => part.type === "tool-approval-response");
  const results = answered.filter((part) => part.type === "tool-result");
  return asked.flatMap((part) => {
    if (part.type !== "tool-approval-request") return [];
    const { approvalId, toolCallId } = part;
    const call = calls.findLast((candidate) => candidate.toolCallId === toolCallId);
    if (!call) return [];
    const response = responses.find((candidate) => candidate.approvalId === approvalId);
    const result = results.find((candidate) => candidate.toolCallId === toolCallId);
    return [{ approvalId, call, response, result, isOpen: !result && later.every(({ role }) => role === "tool") }];
  });
}

function openRequests(messages: ModelMessage[]): ApprovalRequest[] {
  return lastRequests(messages).filter(({ isOpen }) => isOpen);
}

/**
 * Cancels the rejected calls that the SDK will not come back to. In `ai` 7, convertToModelMessages gives
 * each rejection its result at once. If it is too late to cancel, what happened takes that result's place.
 */
async function cancelClosedRequests(messages: ModelMessage[], callFor: GuardedCallOf): Promise<ModelMessage[]> {
  const corrected = new Map<object, ToolResultPart>();
  for (const { call, response, result, isOpen } of lastRequests(messages)) {
    const guarded = !isOpen && response?.approved === false ? callFor(call) : undefined;
    if (guarded && !(await guarded.cancel()) && result) {
      corrected.set(result, { ...result, output: { type: "text", value: await guarded.describe() } });
    }
  }
  if (corrected.size === 0) return messages;
  return messages.map((message) =>
    message.role === "tool"
      ? { ...message, content: message.content.map((part) => corrected.get(part) ?? part) }
      : message,
  );
}

async function resume(given: ModelMessage[], callFor: GuardedCallOf): Promise<ModelMessage[]> {
  const messages = await cancelClosedRequests(given, callFor);
  const requests = openRequests(messages).map((request) => ({ ...request, guarded: callFor(request.call) }));
  const woken = new Set<string>();
  // Rejections come first, or one would stay open to approval while another call is waited for.
  for (const { approvalId, response, guarded } of requests) {
    // If it is too late to cancel, the model must hear what happened, and not "denied".
    if (guarded && response?.approved === false && !(await guarded.cancel())) woken.add(approvalId);
  }
  for (const { approvalId, response, guarded } of requests) {
    if (guarded && response?.approved !== false && (await guarded.waitForPerson())) woken.add(approvalId);
  }

  // The SDK reads the responses from the last message alone, so all of them move there.
  const responses = requests.flatMap(({ approvalId, response }): ToolApprovalResponse[] => {
    if (woken.has(approvalId)) return [{ type: "tool-approval-response", approvalId, approved: true }];
    return response ? [response] : [];
  });
  if (responses.length === 0) return messages;
  const moved = new Set(responses.map(({ approvalId }) => approvalId));
  const kept = messages.flatMap((message): ModelMessage[] => {
    if (message.role !== "tool") return [message];
    const content = message.content.filter((part) => part.type === "tool-result" || !moved.has(part.approvalId));
    return content.length > 0 ? [{ ...message, content }] : [];
  });
  return [...kept, { role: "tool", content: responses }];
}
