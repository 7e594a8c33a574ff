// What the HTTP API takes and gives, under its own names.

export type Next = "use_result" | "wait" | "replan" | "stop";

export type State =
  "held" | "ready" | "running" | "pending" | "unknown" | "dead" | "succeeded" | "failed" | "duplicate";

export interface Intent {
  /** Names the business action, so that every try has the same one. */
  id: string;
  tool: string;
  /** An object, in which a bigint keeps every digit, or the JSON text that a model wrote. */
  args?: object | string;
  /** The agent's task. An equal call in the same run is a duplicate. */
  run?: string;
  /** Free text for the people who approve the intent or settle its doubt. */
  reason?: string;
  /** The id of the newest equal intent, if a second effect is meant. */
  repeat_of?: string;
  not_before?: string | Date;
  expires_at?: string | Date;
}

export interface Failure {
  code: string;
  message: string;
}

export interface Case {
  id: string;
  kind: string;
  role: string;
  due_at: string;
  overdue?: boolean;
}

interface Recorded {
  id: string;
  agent: string;
  run?: string;
  reason?: string;
  /** What to do. Branch on this, and not on the state. */
  next: Next;
  /** The same in a sentence or two, for a model. */
  advice: string;
  error?: Failure;
  case?: Case;
  seen_before?: boolean;
  pruned?: boolean;
  version: number;
  created_at: string;
  updated_at: string;
}

/** What Semel says about an intent. A number that JavaScript would round is a bigint or a LosslessNumber. */
export interface View extends Recorded {
  tool: string;
  args?: Record<string, unknown>;
  repeat_of?: string;
  not_before?: string;
  expires_at?: string;
  about?: string[];
  state: State;
  attempts: number;
  result?: unknown;
  result_truncated?: boolean;
  result_omitted?: boolean;
  reference?: string;
  provider_message?: string;
  same_as?: string;
  differs?: string[];
  /** The arguments that a person has changed. `args` has their new values. */
  amended?: string[];
  canceled?: boolean;
  undone?: boolean;
  contradicted?: boolean;
}

export interface Plan {
  id: string;
  run?: string;
  reason?: string;
  on_failure?: "complete" | "undo";
  steps: { name: string; tool: string; args?: object | string; from?: Record<string, string> }[];
}

export interface PlanView extends Recorded {
  on_failure?: "complete" | "undo";
  state: "running" | "stalled" | "undoing" | "succeeded" | "undone" | "failed";
  steps: { name: string; tool: string; intent?: View; undo?: View; stands?: boolean; acknowledged?: boolean }[];
}

/** Corrects the step whose failed intent has the id `replaces`. */
export interface Correction {
  replaces: string;
  args?: object | string;
  tool?: string;
  note?: string;
}

export interface Filter {
  /** One state, or several with commas between. */
  state?: string;
  tool?: string;
  run?: string;
  reference?: string;
  since?: string;
  until?: string;
}
