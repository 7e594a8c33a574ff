// The errors that the package throws. Those that a function throws are in marks.ts.

import type { View } from "./views.js";

export class SemelError extends Error {
  override name = "SemelError";
}

/** Semel refused a request. `code` is that of the HTTP API, such as `forbidden`. */
export class RequestError extends SemelError {
  override name = "RequestError";

  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** The id stands for another request, whose effect may have happened. Do not answer this with a fresh id. */
export class Conflict extends RequestError {
  override name = "Conflict";

  constructor(
    message: string,
    readonly differs: string[],
  ) {
    super(409, "conflict", message);
  }
}

/** No answer came. The request may have been recorded, so send it again under the same id. */
export class Unavailable extends SemelError {
  override name = "Unavailable";
}

/** A guarded call has no result to return. `view.next` says what to do. */
export class NoResult extends SemelError {
  constructor(
    readonly view: View,
    options?: ErrorOptions,
  ) {
    const why = view.error ? ` (${view.error.code}: ${view.error.message})` : "";
    super(`${view.id} is ${view.state}${why}. ${view.advice}`, options);
  }
}

/** The call did not happen, and will not. One with corrected arguments may. */
export class Replan extends NoResult {
  override name = "Replan";
}

/** A person or a rule said no, something else was done in the call's place, or it was taken back. */
export class Stopped extends NoResult {
  override name = "Stopped";
}

/** The call is not settled, and may have happened. Make the same call again later. */
export class Waiting extends NoResult {
  override name = "Waiting";
}

/** The call took effect, but with arguments that a person changed. `view` has those, and the result. */
export class Amended extends NoResult {
  override name = "Amended";
}

/** The call took effect, but its result was too large to store, was not JSON, or has been pruned. */
export class ResultLost extends NoResult {
  override name = "ResultLost";
  override message = `${this.view.id} took effect, but its result is not stored; read it at the provider`;
}
