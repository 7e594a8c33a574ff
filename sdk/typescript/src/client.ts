// The client for intents and plans. It needs no function of its own.

import { type Connection, type Request, segment } from "./connection.js";
import { RequestError } from "./errors.js";
import { encodeRequest } from "./json.js";
import { Moment, pause } from "./time.js";
import type { Correction, Filter, Intent, Plan, PlanView, View } from "./views.js";

/** The longest that one request is held, which is below the idle limit of most proxies. */
const longestWaitMs = 25_000;
/** The least time between two requests of one wait, in case an executor that is stopping answers at once. */
const shortestGapMs = 200;

export interface RequestOptions {
  signal?: AbortSignal;
}

export interface SubmitOptions extends RequestOptions {
  /** How long to wait until it has ended or needs a person. The default is 25 seconds, and the most 5 minutes. */
  waitMs?: number;
}

export interface WaitOptions extends RequestOptions {
  /** After this long the present view is returned, whose `next` is `wait`. By default there is no limit. */
  waitMs?: number;
  /** `settled`, the default, is when `next` is not `wait`. `actionable` is also when no person is needed any more. */
  until?: "settled" | "actionable";
}

export interface NoteOptions extends RequestOptions {
  note?: string;
}

/** What intents and plans have in common. */
class Resource<Submission, Seen extends View | PlanView> {
  constructor(
    protected readonly connection: Connection,
    protected readonly path: string,
  ) {}

  /** Sends it until Semel has recorded it. The same id with anything else changed throws `Conflict`. */
  async submit(submission: Submission, { waitMs = longestWaitMs, signal }: SubmitOptions = {}): Promise<Seen> {
    return this.view({ method: "POST", path: this.path, body: encodeRequest(submission), waitMs, signal });
  }

  async get(id: string, { signal }: RequestOptions = {}): Promise<Seen> {
    return this.view({ method: "GET", path: `${this.path}/${segment(id)}`, signal });
  }

  /** Like `get`, but it gives undefined if this agent has nothing with that id. */
  async find(id: string, options: RequestOptions = {}): Promise<Seen | undefined> {
    try {
      return await this.get(id, options);
    } catch (error) {
      if (error instanceof RequestError && error.code === "not_found") return undefined;
      throw error;
    }
  }

  /** Waits, through approvals and restarts, until `next` is not `wait`. */
  async wait(id: string, { waitMs = Infinity, until = "settled", signal }: WaitOptions = {}): Promise<Seen> {
    const began = new Moment();
    for (;;) {
      const heldMs = Math.min(waitMs - began.elapsedMs(), longestWaitMs);
      const { body: view, sent } = await this.connection.send<Seen>({
        method: "GET",
        path: `${this.path}/${segment(id)}`,
        query: { until },
        waitMs: heldMs,
        signal,
      });
      if (view.next !== "wait" || began.elapsedMs() >= waitMs) return view;
      // A duplicate has no case of its own, though its twin may.
      const isAtRest = view.case !== undefined || view.state === "dead" || view.state === "duplicate";
      if (until === "actionable" && !isAtRest) return view;
      await pause(Math.max(shortestGapMs - sent.elapsedMs(), 0), { signal });
    }
  }

  /** Asks for the effect to be taken back. An intent's view is its own until `ID~undo` is made, as when that needs a worker. */
  async undo(id: string, { note, signal }: NoteOptions = {}): Promise<Seen> {
    return this.act(id, "undo", { note }, signal);
  }

  protected async act(id: string, action: string, body: object, signal?: AbortSignal): Promise<Seen> {
    const path = `${this.path}/${segment(id)}/${action}`;
    return this.view({ method: "POST", path, body: encodeRequest(body), signal });
  }

  private async view(request: Request): Promise<Seen> {
    return (await this.connection.send<Seen>(request)).body;
  }
}

export class Intents extends Resource<Intent, View> {
  override async wait(id: string, options: WaitOptions = {}): Promise<View> {
    if (options.until !== "actionable") return super.wait(id, options);
    // A duplicate's view does not show whether its twin still needs a person, so the wait is for the twin.
    const { same_as, next } = await this.get(id, options);
    const twin = same_as && next === "wait" ? await this.find(same_as, options) : undefined;
    if (!twin) return super.wait(id, options);
    await super.wait(twin.id, options);
    return this.get(id, options);
  }

  /** The view is `failed` if no effect is possible. Otherwise attempts stop, and the outcome is still sought. */
  async cancel(id: string, { note, signal }: NoteOptions = {}): Promise<View> {
    return this.act(id, "cancel", { note }, signal);
  }

  /** The agent's intents, newest first. */
  async *list(filter: Filter = {}, { signal }: RequestOptions = {}): AsyncGenerator<View> {
    let cursor: string | undefined;
    do {
      const request: Request = { method: "GET", path: this.path, query: { ...filter, cursor }, signal };
      const { body } = await this.connection.send<{ items: View[]; next?: string }>(request);
      yield* body.items;
      cursor = body.next;
    } while (cursor);
  }
}

export class Plans extends Resource<Plan, PlanView> {
  /** Goes on with a stalled plan. */
  async resume(id: string, correction: Correction, { signal }: RequestOptions = {}): Promise<PlanView> {
    return this.act(id, "resume", correction, signal);
  }
}
