// What the tests ask of an agent, whichever framework it is written in.

import type { Semel } from "semel";
import type { Policy } from "semel/ai";
import type { Refund } from "../pay.js";

export interface Script {
  run: string;
  /** The refunds that the model asks for in its first turn. In the next it only listens. */
  calls: Refund[];
  /** The state of an interrupted agent, to be resumed. */
  saved?: string;
  /** What the user says in the framework, before the agent is resumed, of the call with each index. */
  decisions?: ("approve" | "reject" | null)[];
  /** Each rejection comes with its result, as `ai` 7 makes it from a chat's messages. */
  fromChat?: boolean;
  /** The agent is run again at once, without the adapter's `resume`. */
  skipResume?: boolean;
  /** The tool has an approval rule of its own. */
  ownApproval?: boolean;
  /** Calls are named by their arguments, and twins by their order. */
  withoutId?: boolean;
}

export interface Report {
  /** How many calls interrupted the agent. */
  held: number;
  saved: string;
  /** What the model heard of each call: its result, a notice, or "rejected". */
  heard: unknown[];
}

export type Play = (semel: Semel, script: Script) => Promise<Report>;

export function policyFor({ withoutId }: Script): Policy<Refund> {
  const naming = withoutId ? { same_effect: { key: "args.order" } } : { id: (args: Refund) => args.order };
  return { idempotency: "24h", timeout: "3s", approval: { when: "args.amount > 10000", amend: ["amount"] }, ...naming };
}
