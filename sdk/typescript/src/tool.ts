// A tool as code declares it. The keys are those of a tool in semel.yaml.

import { types } from "node:util";
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { Pending } from "./marks.js";

/** A number and a unit, such as `500ms`, `30s` or `1d12h`. */
export type Duration = string;

export interface JsonSchema {
  [keyword: string]: unknown;
  "~standard"?: never;
}

/** What a function knows of the attempt or the lookup that it runs. */
export interface Call {
  /** The idempotency key, which is the same for each attempt. Pass it to the provider. */
  key: string;
  id: string;
  tool: string;
  agent: string;
  run?: string;
  /** The attempt's number, from 1. */
  attempt: number;
  /** The provider's name for the work, if that is known. */
  reference?: string;
  traceparent?: string;
  /** Aborts at the deadline, or when the guard's caller does. Pass it to the provider's client. */
  signal: AbortSignal;
}

export type ToolFunction<Args, Result> = (args: Args, call: Call) => Result | Pending | Promise<Result | Pending>;

/** What a lookup saw at the provider. */
export interface Finding {
  finding: "found" | "pending" | "failed" | "absent" | "inconclusive";
  result?: unknown;
  reference?: string;
  /** How many effects it saw. */
  count?: number;
}

export interface Lookup<Args> {
  /** Asks the provider about the call, and changes nothing. An exception is inconclusive. */
  find: (args: Args, call: Call) => Finding | Promise<Finding>;
  /** How long after a request has ended the provider promises that `find` shows it. Without it, `absent` never counts. */
  settles_within?: Duration;
  every?: Duration;
  escalate_after?: Duration;
  watch?: Duration;
}

export interface ToolOptions<Args = Record<string, unknown>, Result = unknown, Input = Args> {
  description?: string;
  /** A zod schema, another that implements Standard JSON Schema, or a JSON Schema. */
  input?: (StandardSchemaV1<Input, Args> & StandardJSONSchemaV1<Input, Args>) | JsonSchema;
  effect?: "write" | "idempotent" | "read";
  timeout?: Duration;
  /** How long the provider honors `call.key`. Declare it only if the function passes that on. */
  idempotency?: Duration;
  /** Gives the provider's name for the effect. */
  reference?: (result: Result) => string | undefined;
  lookup?: Lookup<Args>;
  account?: string;
  retry?: { attempts?: number; initial?: Duration; max?: Duration; after_lookup?: number };
  same_effect?:
    | false
    | {
        key?: string;
        ignore?: string[];
        group?: string;
        scope?: "all" | "run";
        within?: Duration;
        repeat?: "agent" | "approval";
      };
  approval?: { when?: string; role?: string; valid_for?: Duration; approvers?: number | string; amend?: string[] };
  owner?: { role?: string; review_within?: Duration; escalate_to?: string; operate?: string };
  undo?: { tool: string; args?: Record<string, unknown>; automatic_when?: string; role?: string };
  order_by?: string;
  about?: string[];
  limits?: { concurrency?: number; rate?: string; group?: string };
  breaker?: false | { after?: number; probe?: Duration };
}

/** A tool as a worker or a guard holds it. */
export interface Tool {
  declaration: object;
  validate: (args: unknown) => StandardSchemaV1.Result<unknown> | Promise<StandardSchemaV1.Result<unknown>>;
  run: ToolFunction<unknown, unknown>;
  find?: Lookup<unknown>["find"];
  reference?: (result: unknown) => string | undefined;
}

export function defineTool<Args, Result, Input>(
  name: string,
  options: ToolOptions<Args, Result, Input>,
  run: ToolFunction<Args, Result>,
): Tool {
  // Semel refuses a key that it does not know, so a misspelled policy is never dropped.
  const { input, idempotency, lookup, reference, ...others } = options;
  if (typeof run !== "function") throw new TypeError(`the tool "${name}" needs a function as its third argument`);
  if (types.isGeneratorFunction(run))
    throw new TypeError(`the tool "${name}" is a generator; make it return its result`);
  if (lookup && typeof lookup.find !== "function")
    throw new TypeError(`the lookup of "${name}" needs a function "find"`);
  const standard = input?.["~standard"];
  const declaration = {
    ...others,
    input: standard ? toJsonSchema(name, standard) : input,
    idempotency: idempotency === undefined ? undefined : { retention: idempotency },
    lookup: lookup && { ...lookup, find: undefined },
  };
  const validate = (value: unknown) => (standard ? standard.validate(value) : { value });
  return { declaration, validate, run, find: lookup?.find, reference } as Tool;
}

function toJsonSchema(name: string, standard: Partial<StandardJSONSchemaV1.Props>): object {
  if (!standard.jsonSchema) {
    throw new TypeError(`the input of "${name}" cannot give its JSON Schema; use zod 4.2 or later, or a JSON Schema`);
  }
  // zod would otherwise throw for z.coerce.bigint(), which is how to take an integer of any size.
  return standard.jsonSchema.input({ target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } });
}
