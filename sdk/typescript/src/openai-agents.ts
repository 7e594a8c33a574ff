// The adapter for the OpenAI Agents SDK.

import {
  type Agent,
  type FunctionTool,
  RunContext,
  type RunState,
  type RunToolApprovalItem,
  tool,
  type ToolExecuteArgument,
  type ToolInputParameters,
  type ToolOptions,
} from "@openai/agents";
import { checkRun, type Policy, ToolCall } from "./adapter.js";
import { encode } from "./json.js";
import type { Semel } from "./semel.js";

export type { Notice, Policy } from "./adapter.js";

/** The SDK would apply these after the call has been made, or to a notice. */
const unsupported = {
  inputGuardrails: 'check the arguments in "execute", and throw Refused',
  timeoutMs: 'give the policy a "timeout"',
  outputSchema: "a guarded tool may answer with a notice",
};

export interface GuardedToolOptions<Parameters extends ToolInputParameters, Context> extends Pick<
  ToolOptions<Parameters, Context>,
  "description" | "strict" | "isEnabled" | "outputGuardrails" | "deferLoading" | "providerData"
> {
  name: string;
  parameters: Parameters;
  /** It gets its key and its signal from `currentCall()`. */
  execute: (input: ToolExecuteArgument<Parameters>, context?: RunContext<Context>) => unknown;
  /** The tool's own rule, which is asked before Semel is. */
  needsApproval?:
    boolean | ((context: RunContext, input: ToolExecuteArgument<Parameters>, callId?: string) => Promise<boolean>);
}

export interface Protected<Context> {
  /** Takes the place of the SDK's `tool`. A call that must wait becomes an interruption. */
  tool: <Parameters extends ToolInputParameters>(
    options: GuardedToolOptions<Parameters, Context>,
    policy?: Policy<ToolExecuteArgument<Parameters>>,
  ) => FunctionTool<Context, Parameters>;
  /**
   * Makes a state ready to be run again. It cancels the calls that were rejected in it, waits until no
   * held call needs a person, and approves those calls' interruptions.
   */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- RunState has this bound.
  resume: <State extends RunState<Context, Agent<any, any>>>(
    state: State,
    options?: { signal?: AbortSignal },
  ) => Promise<State>;
}

export interface ProtectOptions<Context> {
  /** Names the task, such as `ticket-881`, or reads that from the run's context. It must be the same after a restart. */
  run: string | ((context: Context) => string);
}

type CallFromText<Context> = (
  context: RunContext<Context>,
  text: string,
  signal?: AbortSignal,
) => Promise<ToolCall<never> | undefined>;

/** Makes tools that take effect at most once. */
export function protect<Context = unknown>(semel: Semel, { run }: ProtectOptions<Context>): Protected<Context> {
  if (typeof run !== "function") checkRun(run);
  const callsByName = new Map<string, CallFromText<Context>>();
  const runOf = (context: RunContext<Context> | undefined) => {
    const name = typeof run === "function" ? run(context?.context as Context) : run;
    checkRun(name);
    return name;
  };

  function guardTool<Parameters extends ToolInputParameters>(
    options: GuardedToolOptions<Parameters, Context>,
    given: Policy<ToolExecuteArgument<Parameters>> = {},
  ): FunctionTool<Context, Parameters> {
    type Args = ToolExecuteArgument<Parameters>;
    for (const [key, cure] of Object.entries(unsupported)) {
      if (key in options) throw new TypeError(`the guarded tool "${options.name}" cannot have "${key}"; ${cure}`);
    }
    const { name, description, execute, needsApproval } = options;
    const policy = { description, ...given };
    const build = (overrides: object) =>
      tool<Parameters, Context, unknown>({ ...options, ...overrides } as ToolOptions<Parameters, Context>);
    const parseText = async (text: string) => {
      const parsed: Args[] = [];
      const parser = build({ execute: (input: Args) => parsed.push(input), errorFunction: () => "" });
      await parser.invoke(new RunContext<Context>(), text);
      return parsed[0];
    };
    const parse = (value: unknown) => parseText(encode(value));
    const callFor = (context: RunContext<Context> | undefined, args: Args, signal?: AbortSignal) =>
      new ToolCall<Args>({ semel, run: runOf(context), name, policy, args, parse, signal });

    // The function is wrapped before the SDK wraps it, which would turn its exceptions into ordinary results.
    const guarded = build({
      // Only here can a tool interrupt the agent, and only by making the call can it learn whether it must.
      async needsApproval(context: RunContext<Context>, input: Args, callId?: string) {
        if (typeof needsApproval === "function" ? await needsApproval(context, input, callId) : needsApproval)
          return true;
        return callFor(context, input).mustWait((args) => execute(args, context));
      },
      execute: (input: Args, context?: RunContext<Context>, details?: { signal?: AbortSignal }) =>
        callFor(context, input, details?.signal).output((args) => execute(args, context)),
    });
    if (callsByName.has(guarded.name))
      throw new TypeError(`the tool "${name}" is guarded twice; give each its own name`);

    // An interruption has only the model's text, which must be parsed as the SDK parsed it.
    callsByName.set(guarded.name, async (context, text, signal) => {
      const input = await parseText(text);
      return input === undefined ? undefined : (callFor(context, input, signal) as unknown as ToolCall<never>);
    });
    return guarded;
  }

  return {
    tool: guardTool,
    async resume(state, { signal } = {}) {
      const held = [];
      for (const item of state.getInterruptions()) {
        const { rawItem } = item;
        if (rawItem.type !== "function_call") continue;
        const call = await callsByName.get(rawItem.name)?.(state._context, rawItem.arguments, signal);
        const decision = state._context.isToolApproved({ toolName: rawItem.name, callId: rawItem.callId });
        if (call) held.push({ item, call, rejected: decision === false });
      }
      const wake = (item: RunToolApprovalItem) => state.approve(item);
      // Rejections come first, or one would stay open to approval while another call is waited for.
      for (const { item, call, rejected } of held) {
        // If it is too late to cancel, the model must hear what happened, and not "rejected".
        if (rejected && !(await call.cancel())) wake(item);
      }
      for (const { item, call, rejected } of held) {
        if (!rejected && (await call.waitForPerson())) wake(item);
      }
      return state;
    },
  };
}
