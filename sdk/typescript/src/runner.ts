import { Answers } from "./answers.js";
import type { Connection } from "./connection.js";
import { type Job, type Outcome, runJob } from "./job.js";
import { type Moment, within } from "./time.js";
import type { Tool } from "./tool.js";

/** How long after its deadline Semel waits for a job's answer. */
const graceMs = 2000;

/** Runs and answers the jobs of workers and guards alike. */
export class Runner {
  readonly #connection: Connection;
  readonly #answers: Answers;

  constructor(connection: Connection) {
    this.#connection = connection;
    this.#answers = new Answers(connection);
  }

  /**
   * Gives the job's outcome, or undefined if its function outlasts the deadline. A function cannot be stopped,
   * so its answer is still delivered when it comes, and counts as evidence.
   */
  async handle(tool: Tool, job: Job, sent: Moment, signal?: AbortSignal): Promise<Outcome | undefined> {
    const running = runJob(tool, job, sent, signal);
    const delivered = running.then(({ answer, error }) => {
      if (error !== undefined && (answer.verdict === "unknown" || answer.finding || answer.not_sent)) {
        this.#connection.report(`${JSON.stringify(job.id)}: ${answer.detail ?? ""}`, error);
      }
      return this.#answers.deliver(job, answer);
    });
    const outcome = await within(Math.max(job.deadline_ms - sent.elapsedMs(), 0) + graceMs, running);
    if (outcome) await within(this.#connection.retryForMs, delivered);
    return outcome;
  }
}
