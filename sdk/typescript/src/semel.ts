import { Intents, Plans } from "./client.js";
import { Connection, type Options } from "./connection.js";
import { type CallOptions, Guard, type Guarded, type GuardOptions } from "./guard.js";
import { Runner } from "./runner.js";
import { defineTool, type Tool, type ToolFunction, type ToolOptions } from "./tool.js";
import { work, type WorkOptions } from "./worker.js";

/** A link to Semel. It finds the executor at its first request, and needs no closing. */
export class Semel {
  readonly intents: Intents;
  readonly plans: Plans;
  readonly #connection: Connection;
  readonly #runner: Runner;
  readonly #tools = new Map<string, Tool>();

  constructor(options: Options = {}) {
    this.#connection = new Connection(options);
    this.#runner = new Runner(this.#connection);
    this.intents = new Intents(this.#connection, "/v1/intents");
    this.plans = new Plans(this.#connection, "/v1/plans");
  }

  /** Declares a tool for `work` to run. The function must send its provider at most one request. */
  tool<Args = Record<string, unknown>, Result = unknown, Input = Args>(
    name: string,
    options: ToolOptions<Args, Result, Input>,
    run: ToolFunction<Args, Result>,
  ): void {
    if (this.#tools.has(name)) throw new TypeError(`the tool "${name}" is declared twice; give each its own name`);
    this.#tools.set(name, defineTool(name, options, run));
  }

  /** Runs the tools that have been declared, for any agent, until the signal aborts. It outlasts restarts of Semel. */
  work(options: WorkOptions = {}): Promise<void> {
    return work(this.#connection, this.#runner, new Map(this.#tools), options);
  }

  /** Wraps a function so that each action takes effect at most once, in this process. */
  guard<Args = Record<string, unknown>, Result = unknown, Input = Args>(
    name: string,
    options: GuardOptions<Args, Result, Input>,
    run: ToolFunction<Args, Result>,
  ): Guarded<Input, Result> {
    const { id, waitMs = 120_000, ...toolOptions } = options;
    const tool = defineTool(name, toolOptions, run);
    const ignored = options.same_effect ? [options.same_effect.ignore ?? []].flat() : [];
    const guard = new Guard(this.#connection, this.#runner, this.intents, { name, tool, id, waitMs, ignored });
    const call = (args: Input, callOptions?: CallOptions) => guard.call(args, callOptions) as Promise<Result>;
    return Object.assign(call, { find: guard.find.bind(guard) });
  }
}
