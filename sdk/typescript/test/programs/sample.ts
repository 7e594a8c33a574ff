// An agent on the AI SDK. The lines that end in "// +" are all that protect it.

import { generateText, type ModelMessage, stepCountIs, tool } from "ai";
import { Semel } from "semel"; // +
import { protect } from "semel/ai"; // +
import { scriptedModel } from "../agents/ai-model.js";
import * as pay from "../pay.js";

const [ticket = "", order = ""] = process.argv.slice(2);
const model = scriptedModel([{ order, amount: 25000 }]);
const refund = tool({ inputSchema: pay.input, execute: (args) => pay.refund(args) });

const { tools, resume } = protect(new Semel(), { refund }, { // +
  run: ticket, // +
  guard: { refund: { id: (args) => args.order, approval: { when: "args.amount > 10000" } } }, // +
}); // +

let messages: ModelMessage[] = [{ role: "user", content: "Refund my order." }];
while (messages.at(-1)?.role !== "assistant") {
  const result = await generateText({ model, tools, messages, stopWhen: stepCountIs(5) });
  messages.push(...result.response.messages);
  messages = await resume(messages); // +
  if (result.text) console.log(result.text);
}
