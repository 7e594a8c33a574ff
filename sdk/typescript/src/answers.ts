// Delivers answers, however late, in as few requests as it can.

import type { Connection } from "./connection.js";
import { RequestError } from "./errors.js";
import type { Answer, Job } from "./job.js";
import { encode } from "./json.js";

const maxAnswers = 256;
/** Half of what a request may hold. It bounds a batch, and so each answer. */
const maxBytes = 8 << 20;
const maxDetailLength = 2000;

interface Queued {
  id: string;
  text: string;
  bytes: number;
  /** The same without its result and detail, for when Semel cannot read those. */
  bare: string;
  done: () => void;
}

export class Answers {
  readonly #connection: Connection;
  readonly #queue: Queued[] = [];
  #sending = false;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Resolves once Semel has taken the answer, or has refused it for good. */
  deliver(job: Job, answer: Answer): Promise<void> {
    return new Promise((done) => {
      const { text, bare } = encodeAnswer(job.receipt, answer);
      this.#queue.push({ id: job.id, text, bytes: Buffer.byteLength(text), bare, done });
      if (!this.#sending) void this.#drain();
    });
  }

  async #drain(): Promise<void> {
    this.#sending = true;
    while (this.#queue.length > 0) {
      const batch = this.#takeBatch();
      await this.#send(batch);
      for (const queued of batch) queued.done();
    }
    this.#sending = false;
  }

  #takeBatch(): Queued[] {
    let count = 0;
    let bytes = 0;
    for (const queued of this.#queue) {
      bytes += queued.bytes;
      if (count === maxAnswers || (count > 0 && bytes > maxBytes)) break;
      count++;
    }
    return this.#queue.splice(0, count);
  }

  async #send(batch: Queued[]): Promise<void> {
    try {
      const { body } = await this.#connection.send<{ items: { refused?: string }[] }>({
        method: "POST",
        path: "/v1/work/answers",
        body: `{"answers":[${batch.map((queued) => queued.text).join(",")}]}`,
        forever: "background",
      });
      for (const [index, queued] of batch.entries()) {
        const refused = body.items[index]?.refused;
        if (refused) this.#reportLoss(queued, refused);
      }
    } catch (error) {
      const unreadable = error instanceof RequestError && (error.status === 400 || error.status === 413);
      for (const queued of batch) {
        // Each is first tried alone, so that one bad result does not cost the others theirs.
        if (unreadable && batch.length > 1) await this.#send([queued]);
        else if (unreadable && queued.text !== queued.bare) await this.#send([{ ...queued, text: queued.bare }]);
        else this.#reportLoss(queued, (error as Error).message);
      }
    }
  }

  #reportLoss(queued: Queued, why: string): void {
    this.#connection.report(`the answer for ${JSON.stringify(queued.id)} was not taken: ${why}`);
  }
}

function encodeAnswer(receipt: string, answer: Answer): { text: string; bare: string } {
  const { result, detail, reference, count, retry_after_ms, ...outcome } = answer;
  const facts = {
    receipt,
    ...outcome,
    reference: typeof reference === "string" ? reference.toWellFormed() : undefined,
    count: wholeNumber(count),
    retry_after_ms: wholeNumber(retry_after_ms),
  };
  const bare = encode({ ...facts, result_truncated: result !== undefined });
  try {
    const text = encode({ ...facts, result, detail: detail?.slice(0, maxDetailLength).toWellFormed() });
    return { text: Buffer.byteLength(text) > maxBytes ? bare : text, bare };
  } catch {
    return { text: bare, bare }; // A result that is not JSON, such as one with a cycle, keeps its success.
  }
}

function wholeNumber(value: number | undefined): number | undefined {
  return typeof value === "number" && value >= 0 ? Math.min(Math.ceil(value), Number.MAX_SAFE_INTEGER) : undefined;
}
