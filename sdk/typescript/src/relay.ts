// Stands between the code under test and `semel dev`. It keeps one URL and token through restarts, and loses replies.

import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import type { DevFile } from "./address.js";
import type { Answer, Job } from "./job.js";
import { decode, encode } from "./json.js";

export class Relay {
  /** The `semel dev` that requests go to. */
  target: DevFile | undefined;
  /** The tools whose next reply is to be lost, once for each entry. */
  readonly losses: string[] = [];
  readonly #token: string;
  readonly #doomedReceipts = new Set<string>();
  readonly #server = http.createServer((request, response) => {
    this.#forward(request, response).catch(() => response.destroy());
  });

  /** `token` stands for the agent's token of `semel dev`. Any other is passed on as it is. */
  constructor(token: string) {
    this.#token = token;
  }

  async listen(): Promise<string> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #forward(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const { target } = this;
    if (!target) throw new Error("Semel is not running");
    // Semel must see when a worker has gone, or it would hand it a job.
    const gone = new AbortController();
    response.on("close", () => gone.abort());
    const route = request.url?.split("?")[0];
    const received = await readText(request);
    const given = request.headers.authorization ?? "";
    const authorization = given === `Bearer ${this.#token}` ? `Bearer ${target.agent_token}` : given;
    const options = { method: request.method, path: request.url, headers: { authorization }, signal: gone.signal };
    const reply = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const outgoing = http.request(target.url, options, resolve).on("error", reject);
      outgoing.end(route === "/v1/work/answers" ? this.#loseReplies(received) : received);
    });
    const text = await readText(reply);
    if (route === "/v1/work" || route === "/v1/guard") this.#chooseLosses(text);
    response.writeHead(reply.statusCode ?? 502, reply.headers).end(text);
  }

  #chooseLosses(text: string): void {
    const { job, jobs = job ? [job] : [] } = JSON.parse(text) as { job?: Job; jobs?: Job[] };
    for (const { kind, tool, receipt } of jobs) {
      if (kind !== "attempt" || !this.losses.includes(tool)) continue;
      this.losses.splice(this.losses.indexOf(tool), 1);
      this.#doomedReceipts.add(receipt);
    }
  }

  #loseReplies(text: string): string {
    if (this.#doomedReceipts.size === 0) return text;
    const { answers } = decode(text) as { answers: (Answer & { receipt: string })[] };
    const lost = { verdict: "unknown", detail: "the test lost this reply" };
    return encode({
      answers: answers.map((answer) =>
        this.#doomedReceipts.has(answer.receipt) ? { receipt: answer.receipt, ...lost } : answer,
      ),
    });
  }
}
