// A Semel client on core NATS. It publishes to NAMESPACE.intents.AGENT, and subscribes under
// NAMESPACE.receipts.AGENT and NAMESPACE.events.AGENT. It needs no other right, and no inbox.

import { randomBytes } from "node:crypto";
import { headers, type NatsConnection } from "@nats-io/transport-node";
import { isSafeNumber, LosslessNumber, parse, stringify } from "lossless-json";

const firstPauseMs = 500;
const longestPauseMs = 10_000;

export interface Intent {
  /** Names the business action, so that every try has the same one. */
  id: string;
  tool: string;
  /** An object, in which a bigint keeps every digit, or the JSON text that a model wrote. */
  args: Record<string, unknown> | string;
  run?: string;
  reason?: string;
  repeat_of?: string;
  not_before?: string;
  expires_at?: string;
}

export interface View {
  id: string;
  state: string;
  next: "use_result" | "wait" | "replan" | "stop";
  advice: string;
  version: number;
  /** A number that JavaScript would round is a LosslessNumber. */
  result?: unknown;
  result_truncated?: boolean;
  /** The result is too large for a message. Read it over HTTP. */
  result_omitted?: boolean;
  error?: { code: string; message: string };
  same_as?: string;
  case?: { id: string; kind: string; role: string };
}

interface Receipt {
  intent?: View;
  conflict?: { differs: string[]; message: string };
  unreadable?: string;
}

/** No view came. After `unconfirmed` the intent may yet be recorded, so send it again under the same id. */
export class SemelError extends Error {
  constructor(
    readonly code: "conflict" | "unreadable" | "unconfirmed",
    detail: string,
  ) {
    super(`${code}: ${detail}`);
  }
}

export class Agent {
  constructor(
    private readonly nats: NatsConnection,
    private readonly name: string,
    private readonly namespace = "semel",
  ) {
    for (const word of [name, namespace]) {
      if (!/^[^\s.*>]+$/.test(word)) {
        throw new Error(`${JSON.stringify(word)} cannot be in a subject: give one word with no . * or >`);
      }
    }
  }

  /**
   * Sends an intent until Semel has recorded it, and waits until `next` is no longer "wait", a person has
   * to act, or the time is up. It gives the latest view. To pick an outcome up later, call it again.
   */
  call(intent: Intent, waitMs = 30_000): Promise<View> {
    const body = stringify(intent);
    const token = randomBytes(16).toString("hex");
    const header = headers();
    header.set("Semel-Receipt", token);
    const cleanups: (() => void)[] = [];
    let latest: View | undefined;
    let recorded = false;

    return new Promise<View>((resolve, reject) => {
      const listen = (subject: string, take: (data: unknown) => void) => {
        const subscription = this.nats.subscribe(subject, {
          callback: (error, message) => {
            try {
              if (error) throw error; // such as a right that is missing
              take(parse(message.string(), null, exactNumber));
            } catch (cause) {
              reject(cause);
            }
          },
        });
        cleanups.push(() => subscription.unsubscribe());
      };

      const consider = (view: View) => {
        if (!latest || supersedes(view, latest)) latest = view;
        // Until the receipt comes, an event may be about an earlier, different intent with this id.
        if (recorded && (latest.next !== "wait" || latest.case || latest.state === "dead")) resolve(latest);
      };

      listen(`${this.namespace}.events.${this.name}.>`, (data) => {
        const event = data as { type: string; subject: string; data: View };
        if (event.subject !== intent.id || event.type === "semel.intent.conflict") return;
        if (event.type.startsWith("semel.intent.")) consider(event.data);
        if (event.type === "semel.case.opened") send(firstPauseMs); // for a view that shows the case
      });
      listen(`${this.namespace}.receipts.${this.name}.${token}`, (data) => {
        const receipt = data as Receipt;
        if (receipt.conflict) throw new SemelError("conflict", receipt.conflict.message);
        if (!receipt.intent)
          throw new SemelError("unreadable", receipt.unreadable ?? "the receipt is not an intent's");
        recorded = true;
        consider(receipt.intent);
      });

      // Sending goes on after the receipt, slowly: core NATS drops the events that come during a
      // reconnection, and each new receipt holds the present view.
      let resend: NodeJS.Timeout | undefined;
      const send = (pauseMs: number) => {
        clearTimeout(resend);
        try {
          this.nats.publish(`${this.namespace}.intents.${this.name}`, body, { headers: header });
          resend = setTimeout(
            send,
            pauseMs,
            recorded ? longestPauseMs : Math.min(2 * pauseMs, longestPauseMs),
          );
        } catch (cause) {
          reject(cause);
        }
      };
      const limit = setTimeout(() => {
        if (recorded && latest) return resolve(latest);
        const cure =
          "Check that an executor runs and that this agent may publish, then send the same id again";
        reject(new SemelError("unconfirmed", `no receipt came in ${waitMs} ms. ${cure}`));
      }, waitMs);
      cleanups.push(
        () => clearTimeout(resend),
        () => clearTimeout(limit),
      );
      send(firstPauseMs);
    }).finally(() => {
      for (const cleanup of cleanups) cleanup();
    });
  }
}

/** The JSON to give a model as the tool's answer. */
export function forModel(view: View): string {
  const { id, state, next, advice, result, result_truncated, result_omitted, error, same_as } = view;
  return (
    stringify({ id, state, next, advice, result, result_truncated, result_omitted, error, same_as }) ?? ""
  );
}

// Events come in any order. A duplicate's `next` follows its twin, so it can change within one version.
function supersedes(view: View, earlier: View): boolean {
  return view.version > earlier.version || (view.version === earlier.version && earlier.next === "wait");
}

function exactNumber(digits: string): number | LosslessNumber {
  return isSafeNumber(digits) ? Number(digits) : new LosslessNumber(digits);
}
