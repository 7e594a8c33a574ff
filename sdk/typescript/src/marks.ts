// How a function says what became of its call. Any other exception leaves the effect in doubt.
// The message of a mark is stored, and shown to agents and operators, so keep secrets out of it.

/** Nothing happened, and the same call will never work. The agent is told to plan again. */
export class Refused extends Error {
  override name = "Refused";
}

/** Nothing happened, and the same call may work later. Never throw it for a timeout or a broken connection. */
export class Transient extends Error {
  override name = "Transient";
  readonly retryAfterMs: number | undefined;

  constructor(message?: string, options?: ErrorOptions & { retryAfterMs?: number }) {
    super(message, options);
    this.retryAfterMs = options?.retryAfterMs;
  }
}

/** Nothing happened, because the set-up is wrong. The intent waits for an operator. */
export class Fatal extends Error {
  override name = "Fatal";
}

/** Return this when the provider has taken the work and not finished it. The tool needs a lookup. */
export class Pending {
  constructor(readonly reference?: string) {}
}
