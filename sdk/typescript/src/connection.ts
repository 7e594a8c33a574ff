// Sends a request until Semel answers it. Every request of the API is safe to send again.

import http from "node:http";
import https from "node:https";
import { text as readText } from "node:stream/consumers";
import { type Address, findAddress } from "./address.js";
import { Conflict, RequestError, SemelError, Unavailable } from "./errors.js";
import { decode, isRecord } from "./json.js";
import { describeError, type Report, reportToConsole } from "./report.js";
import { Moment, pause } from "./time.js";

const firstPauseMs = 100;
const longestPauseMs = 2000;
/** How long a reply may take, beyond the time for which Semel was asked to hold it. */
const replyWithinMs = 30_000;

export interface Options {
  /** The executor's URL. The default is SEMEL_URL, or that of the `semel dev` of this folder. */
  url?: string;
  /** The default is SEMEL_TOKEN, or the agent's token of that `semel dev`. */
  token?: string;
  /** How long a request is sent again before `Unavailable` is thrown. The default is two minutes. */
  retryForMs?: number;
  /** Hears of a function's exceptions and of lost connections. The default logs the message alone. */
  onError?: Report;
}

export interface Request {
  method: "GET" | "POST";
  path: string;
  query?: Record<string, string | undefined>;
  body?: string;
  /** How long Semel may hold the reply. */
  waitMs?: number;
  signal?: AbortSignal;
  /** An abort lets a request that is under way finish, because its reply may hold jobs. */
  carriesJobs?: boolean;
  /** It is sent again for as long as the process lives. In the `background`, it does not keep the process alive. */
  forever?: "foreground" | "background";
}

export interface Reply<T> {
  status: number;
  body: T;
  /** When the request that was answered began to be sent. */
  sent: Moment;
}

export class Connection {
  readonly retryForMs: number;
  readonly #options: Options;
  #address: Address | undefined;
  #away = false;

  constructor(options: Options) {
    this.#options = options;
    this.retryForMs = options.retryForMs ?? 120_000;
  }

  report(message: string, error?: unknown): void {
    try {
      (this.#options.onError ?? reportToConsole)(message, error);
    } catch (fault) {
      // The caller may still have an outcome to deliver.
      reportToConsole(`onError threw ${describeError(fault)}`);
    }
  }

  async send<T>(request: Request): Promise<Reply<T>> {
    let firstFailure: Moment | undefined;
    for (let pauseMs = firstPauseMs; ; pauseMs = Math.min(2 * pauseMs, longestPauseMs)) {
      request.signal?.throwIfAborted();
      const address = (this.#address ??= findAddress(this.#options));
      const sent = new Moment();
      const response = await exchange(address, request).catch((error: unknown) => describeError(error));
      if (typeof response !== "string" && !isPassing(response.status)) {
        this.#away = false;
        if (response.status === 401 && this.#refreshAddress(address)) continue;
        return { status: response.status, body: readBody(response) as T, sent };
      }
      request.signal?.throwIfAborted();

      const cause = typeof response === "string" ? response : `status ${response.status}`;
      const trouble = `no answer from ${address.url.origin}: ${cause}`;
      firstFailure ??= new Moment();
      if (!request.forever && firstFailure.elapsedMs() >= this.retryForMs) {
        throw new Unavailable(`${trouble}; check that Semel is running, and make the same call again`);
      }
      if (!this.#away) this.report(`${trouble}; trying again`);
      this.#away = true;
      const jitteredMs = pauseMs * (1 - Math.random() / 2);
      await pause(jitteredMs, { signal: request.signal, ref: request.forever !== "background" });
      this.#refreshAddress(address);
    }
  }

  /** `semel dev` makes new tokens at each start. This reports whether the address is now another. */
  #refreshAddress(used: Address): boolean {
    try {
      this.#address = findAddress(this.#options);
    } catch {
      return false; // Its file is missing while it restarts.
    }
    return this.#address.token !== used.token || this.#address.url.href !== used.url.href;
  }
}

/** An id as one segment of a path. */
export function segment(id: string): string {
  if (!id) throw new TypeError("the id is empty");
  return encodeURIComponent(id).replaceAll(".", "%2E");
}

interface Response {
  status: number;
  text: string;
}

function isPassing(status: number): boolean {
  return status >= 500 || status === 408 || status === 429;
}

// This does not use fetch, which would tidy the ids "." and ".." out of a path.
async function exchange({ url, token }: Address, request: Request): Promise<Response> {
  const waitMs = Math.ceil(request.waitMs ?? 0);
  const query = new URLSearchParams(waitMs > 0 ? { wait: `${waitMs}ms` } : {});
  for (const [name, value] of Object.entries(request.query ?? {})) {
    if (value !== undefined) query.set(name, value);
  }
  const options: http.RequestOptions = {
    method: request.method,
    path: url.pathname.replace(/\/$/, "") + request.path + (query.size > 0 ? `?${query.toString()}` : ""),
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    timeout: waitMs + replyWithinMs,
    signal: request.carriesJobs ? undefined : request.signal,
  };
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    const outgoing = (url.protocol === "https:" ? https : http).request(url, options, resolve);
    outgoing.on("timeout", () => outgoing.destroy(new DOMException("no reply came", "TimeoutError")));
    outgoing.on("error", reject);
    outgoing.end(request.body);
  });
  return { status: response.statusCode ?? 0, text: await readText(response) };
}

function readBody({ status, text }: Response): Record<string, unknown> {
  const body = decodeObject(text);
  if (status === 200 || status === 202) {
    if (!body) throw new SemelError("the reply is not one of Semel's; check SEMEL_URL");
    return body;
  }
  const problem = (body ?? {}) as { code?: string; detail?: string; differs?: string[] };
  const message = problem.detail ?? `the status ${status} came with no reason; check SEMEL_URL`;
  if (status === 409 && problem.differs) throw new Conflict(message, problem.differs);
  throw new RequestError(status, problem.code ?? "", message);
}

function decodeObject(text: string): Record<string, unknown> | undefined {
  try {
    const value = decode(text);
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
