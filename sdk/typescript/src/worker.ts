import type { Connection } from "./connection.js";
import type { Job } from "./job.js";
import { encode } from "./json.js";
import type { Runner } from "./runner.js";
import type { Tool } from "./tool.js";

const maxConcurrency = 256;
/** Semel commits an attempt only for a request that is at most this old, so a longer wait would gain nothing. */
const waitMs = 1000;

export interface WorkOptions {
  /** How many calls may run at once, from 1 to 256. The default is 16. */
  concurrency?: number;
  /** Stops the worker from taking more. The calls that it has are finished and answered. */
  signal?: AbortSignal;
}

export async function work(
  connection: Connection,
  runner: Runner,
  tools: ReadonlyMap<string, Tool>,
  { concurrency = 16, signal }: WorkOptions,
): Promise<void> {
  if (tools.size === 0) throw new TypeError("there is no tool to run; call semel.tool() before semel.work()");
  if (!Number.isInteger(concurrency) || concurrency < 1 || concurrency > maxConcurrency) {
    throw new RangeError(`concurrency must be a whole number from 1 to ${maxConcurrency}`);
  }
  const declarations = encode(Object.fromEntries([...tools].map(([name, tool]) => [name, tool.declaration])));
  const running = new Set<Promise<unknown>>();
  try {
    while (!signal?.aborted) {
      if (running.size >= concurrency) {
        await Promise.race(running);
        continue;
      }
      const { body, sent } = await connection.send<{ jobs: Job[] }>({
        method: "POST",
        path: "/v1/work",
        body: `{"tools":${declarations},"most":${concurrency - running.size}}`,
        waitMs,
        signal,
        carriesJobs: true,
        forever: "foreground",
      });
      for (const job of body.jobs) {
        const handled: Promise<unknown> = runner
          .handle(tools.get(job.tool) as Tool, job, sent)
          .finally(() => running.delete(handled));
        running.add(handled);
      }
    }
  } catch (error) {
    if (!signal?.aborted || error !== signal.reason) throw error;
  } finally {
    await Promise.all(running);
  }
}
