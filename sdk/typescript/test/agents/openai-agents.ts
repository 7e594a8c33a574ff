import { Agent, type ModelRequest, Runner, RunState, setTracingDisabled } from "@openai/agents";
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from "@openai/agents/testing";
import { currentCall, Refused } from "semel";
import { protect } from "semel/openai-agents";
import * as pay from "../pay.js";
import { type Play, policyFor } from "./script.js";

setTracingDisabled(true);

interface Ticket {
  run: string;
}

export const play: Play = async (semel, script) => {
  const { tool, resume } = protect<Ticket>(semel, { run: (ticket) => ticket.run });
  const refund = tool(
    {
      name: "refund",
      description: "Refund an order.",
      parameters: pay.input,
      needsApproval: script.ownApproval,
      execute(args) {
        if (args.amount === 13) throw new Refused("unlucky");
        return pay.refund(args, currentCall().key);
      },
    },
    policyFor(script),
  );
  const calls = script.calls.map((args, index) => functionCall("refund", args, { callId: `call-${index}` }));
  const listen = modelResponder(({ request }) => [assistantMessage(heardIn(request))]);
  const model = new ScriptedModel(script.saved ? [listen] : [calls, listen]);
  const agent = new Agent<Ticket>({ name: "support", model, tools: [refund] });

  let input: string | RunState<Ticket, typeof agent> = "Refund me.";
  if (script.saved) {
    input = await RunState.fromString<Ticket, typeof agent>(agent, script.saved);
    for (const item of input.getInterruptions()) {
      const decision = script.decisions?.[Number((item.rawItem as { callId: string }).callId.replace("call-", ""))];
      if (decision) input[decision](item);
    }
    if (!script.skipResume) await resume(input);
  }
  const context = script.saved ? undefined : { run: script.run };
  const result = await new Runner({ tracingDisabled: true }).run(agent, input, { context });
  const held = result.interruptions.length;
  const heard = held > 0 ? [] : (JSON.parse(result.finalOutput ?? "") as unknown[]);
  return { held, saved: result.state.toString(), heard };
};

function heardIn({ input }: ModelRequest): string {
  const results = (typeof input === "string" ? [] : input)
    .filter((item) => item.type === "function_call_result")
    .sort((a, b) => a.callId.localeCompare(b.callId));
  const texts = results.map(({ output }) => (output as { text: string }).text);
  return JSON.stringify(texts.map((text): unknown => (text.includes("not approved") ? "rejected" : JSON.parse(text))));
}
