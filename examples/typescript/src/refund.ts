// An agent that refunds an order, prints what a model should see, and acts on `next`.

import { connect } from "@nats-io/transport-node";
import { Agent, forModel, type View } from "./semel.js";

const usage = `usage: node dist/refund.js ORDER CENTS [SECONDS_TO_WAIT], all whole numbers
Set NATS_URL, and where they are needed NATS_USER, NATS_PASSWORD, SEMEL_AGENT and SEMEL_NAMESPACE.`;

async function main(): Promise<number> {
  const [order = "", amount = "", seconds = "30", ...extra] = process.argv.slice(2);
  if (!/^\d+$/.test(order) || !/^\d+$/.test(amount) || !/^[1-9]\d{0,5}$/.test(seconds) || extra.length > 0) {
    console.error(usage);
    return 2;
  }
  const { env } = process;
  const servers = env.NATS_URL ?? "nats://127.0.0.1:4222";
  // The client cannot read a login in the URL, such as that of `semel dev`.
  const [, user, pass] = (/\/\/([^:/]*):(.*)@/.exec(servers) ?? []).map(decodeURIComponent);
  const nats = await connect({
    servers: servers.replace(/\/\/.*@/, "//"),
    user: env.NATS_USER ?? user,
    pass: env.NATS_PASSWORD ?? pass,
    maxReconnectAttempts: -1, // each call has its own bound
  });
  try {
    const agent = new Agent(nats, env.SEMEL_AGENT ?? "support-bot", env.SEMEL_NAMESPACE);
    const intent = { id: `refund-order:${order}`, tool: "refund", args: { order, amount: BigInt(amount) } };
    const view = await agent.call(intent, Number(seconds) * 1000);
    console.log(forModel(view));
    return act(view);
  } finally {
    await nats.close();
  }
}

function act(view: View): number {
  switch (view.next) {
    case "use_result":
      return 0;
    case "wait":
      console.error("Not settled yet. Run this again later: it has the same id.");
      return 5;
    case "replan":
      console.error("Nothing happened. A corrected call needs a new id.");
      return 3;
    case "stop":
      console.error("Do not try another way. Tell a person.");
      return 3;
  }
}

process.exitCode = await main().catch((error: unknown) => {
  console.error(error instanceof Error ? error.message : error);
  return 1;
});
