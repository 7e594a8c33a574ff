// All the tests run in one process, so that they share one `semel dev`.

import { after, describe } from "node:test";
import { adapterTests } from "./adapters.js";
import { clientTests } from "./client.js";
import { guardTests } from "./guard.js";
import { restartTests } from "./restart.js";
import { dev, provider } from "./site.js";
import { workerTests } from "./worker.js";

describe("semel", { timeout: 300_000 }, () => {
  after(async () => {
    provider.close();
    await dev.stop();
  });
  describe("the client", { concurrency: 4 }, clientTests);
  describe("a worker", { concurrency: 4 }, workerTests);
  describe("a guard", { concurrency: 4 }, guardTests);
  describe("the adapters", adapterTests);
  describe("a restart", restartTests);
});
