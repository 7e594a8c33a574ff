import { setTimeout as sleep } from "node:timers/promises";

/** A moment by both clocks. The monotonic one stands still while a machine sleeps, and the other can be set back. */
export class Moment {
  readonly #monotonic = performance.now();
  readonly #wall = Date.now();

  elapsedMs(): number {
    return Math.max(performance.now() - this.#monotonic, Date.now() - this.#wall);
  }
}

/** Waits for a promise, and gives undefined if it takes too long. */
export async function within<T>(ms: number, promise: Promise<T>): Promise<T | undefined> {
  const longestTimerMs = 2 ** 31 - 1;
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), Math.min(ms, longestTimerMs));
  });
  try {
    return await Promise.race([promise, timeout]);
  } finally {
    clearTimeout(timer);
  }
}

/** Sleeps. An abort throws the signal's own reason. */
export async function pause(ms: number, options: { signal?: AbortSignal; ref?: boolean }): Promise<void> {
  await sleep(ms, undefined, options).catch(() => options.signal?.throwIfAborted());
}
