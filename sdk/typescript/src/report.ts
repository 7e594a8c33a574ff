// An error's text can hold a secret, such as a URL with a key in it. So it is neither stored nor logged.

/** Hears of trouble that no caller is told of. `message` is safe to log, and `error` may hold secrets. */
export type Report = (message: string, error?: unknown) => void;

export const reportToConsole: Report = (message) => console.warn(`semel: ${message}`);

/** Names an error by its class, its status and its system code, as in `TypeError (ECONNRESET)`. */
export function describeError(error: unknown): string {
  if (!(error instanceof Error)) return "something that is not an Error";
  const facts = causes(error).flatMap((cause) => {
    const { status, statusCode, code } = cause as { status?: unknown; statusCode?: unknown; code?: unknown };
    const number = status ?? statusCode;
    if (typeof number === "number" && number >= 100 && number <= 599) return [`status ${number}`];
    return typeof code === "string" && /^[A-Z_]{2,40}$/.test(code) ? [code] : [];
  });
  const name = error instanceof DOMException ? error.name : error.constructor.name;
  return facts.length > 0 ? `${name} (${[...new Set(facts)].join(", ")})` : name;
}

const maxCauses = 8;

/** An error, its cause, and so on. */
export function causes(error: unknown): Error[] {
  const chain: Error[] = [];
  for (let cause = error; cause instanceof Error && chain.length < maxCauses; cause = cause.cause) {
    chain.push(cause);
  }
  return chain;
}
