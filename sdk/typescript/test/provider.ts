// A payment provider, at which the tests count requests and effects.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";

/** What becomes of a request after its effect: its connection is broken, or its reply waits for `release`. */
type Fault = "lose" | "hang";

export class Provider {
  readonly #requests: string[] = [];
  readonly #refunds: { order: string; key: string | null; amount: string | null }[] = [];
  readonly #faults = new Map<string, Fault>();
  readonly #events = new EventEmitter();
  readonly #server = http.createServer((request, response) => {
    const query = new URLSearchParams(request.url?.split("?")[1]);
    const order = query.get("order") ?? "";
    const reply = () => response.end(JSON.stringify({ refunds: this.amounts(order).length }));
    if (request.method === "GET") {
      reply();
      return;
    }
    const key = query.get("key");
    this.#requests.push(order);
    if (key === null || !this.#refunds.some((refund) => refund.key === key)) {
      this.#refunds.push({ order, key, amount: query.get("amount") });
    }
    const fault = this.#faults.get(order);
    this.#faults.delete(order);
    if (fault === "lose") response.destroy();
    else if (fault === "hang") this.#events.once(`release ${order}`, reply);
    else reply();
    this.#events.emit(`request ${order}`);
  });

  async listen(): Promise<string> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  loseNextReply(order: string): void {
    this.#faults.set(order, "lose");
  }

  /** Resolves when the order's next request has taken effect. */
  async hangNextReply(order: string): Promise<void> {
    this.#faults.set(order, "hang");
    await once(this.#events, `request ${order}`);
  }

  release(order: string): void {
    this.#events.emit(`release ${order}`);
  }

  amounts(order: string): (string | null)[] {
    return this.#refunds.filter((refund) => refund.order === order).map((refund) => refund.amount);
  }

  assertCounts(order: string, want: { requests: number; effects: number }): void {
    const requests = this.#requests.filter((other) => other === order).length;
    assert.deepEqual({ requests, effects: this.amounts(order).length }, want);
  }
}
