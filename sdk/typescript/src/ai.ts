// The adapter for the Vercel AI SDK.

import type { InferToolInput, ModelMessage, Tool, ToolApprovalResponse, ToolCallPart, ToolSet } from "ai";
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
    return new ToolCall({ semel, run, name, policy, args, signal });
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

interface OpenRequest {
  approvalId: string;
  call: ToolCallPart;
  response?: ToolApprovalResponse;
}

/** The approval requests of the model's last turn whose calls have no result yet. An earlier turn may have the same call ids. */
function openRequests(messages: ModelMessage[]): OpenRequest[] {
  const turnAt = messages.findLastIndex(({ role }) => role !== "tool");
  const turn = messages[turnAt];
  if (turn?.role !== "assistant" || typeof turn.content === "string") return [];
  const asked = turn.content;
  const answered = messages.slice(turnAt + 1).flatMap((message) => (message.role === "tool" ? message.content : []));
  const calls = asked.filter((part) => part.type === "tool-call");
  const responses = answered.filter((part) => part.type === "tool-approval-response");
  return asked.flatMap((part) => {
    if (part.type !== "tool-approval-request") return [];
    const { approvalId, toolCallId } = part;
    const call = calls.findLast((candidate) => candidate.toolCallId === toolCallId);
    if (!call || answered.some((other) => other.type === "tool-result" && other.toolCallId === toolCallId)) return [];
    return [{ approvalId, call, response: responses.find((response) => response.approvalId === approvalId) }];
  });
}

async function resume(
  messages: ModelMessage[],
  callFor: (call: ToolCallPart) => ToolCall<unknown> | undefined,
): Promise<ModelMessage[]> {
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
