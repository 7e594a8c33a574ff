import { generateText, type ModelMessage, stepCountIs, streamText, tool } from "ai";
import { currentCall, Refused } from "semel";
import { protect } from "semel/ai";
import * as pay from "../pay.js";
import { scriptedModel } from "./ai-model.js";
import { type Play, policyFor, type Script } from "./script.js";

export const play = playWith("generate");
export const playStreaming = playWith("stream");

function playWith(way: "generate" | "stream"): Play {
  return async (semel, script) => {
    const refund = tool({
      inputSchema: pay.input,
      needsApproval: script.ownApproval,
      execute(args) {
        if (args.amount === 13) throw new Refused("unlucky");
        return pay.refund(args, currentCall().key);
      },
    });
    const { tools, resume } = protect(semel, { refund }, { run: script.run, guard: { refund: policyFor(script) } });
    const messages = script.skipResume ? messagesOf(script) : await resume(messagesOf(script));
    const options = { model: scriptedModel(script.calls), tools, messages, stopWhen: stepCountIs(3) };
    const result = way === "stream" ? streamText(options) : await generateText(options);
    const held = (await result.content).filter(({ type }) => type === "tool-approval-request").length;
    const saved = JSON.stringify([...messages, ...(await result.response).messages]);
    return { held, saved, heard: JSON.parse((await result.text) || "[]") as unknown[] };
  };
}

function messagesOf({ saved, decisions = [], fromChat }: Script): ModelMessage[] {
  if (!saved) return [{ role: "user", content: "Refund me." }];
  const messages = JSON.parse(saved) as ModelMessage[];
  const requests = messages
    .flatMap(({ role, content }) => (role === "assistant" && typeof content !== "string" ? content : []))
    .filter((part) => part.type === "tool-approval-request");
  for (const { approvalId, toolCallId } of requests) {
    const decision = decisions[Number(toolCallId.replace("call-", ""))];
    if (!decision) continue;
    messages.push({
      role: "tool",
      content: [{ type: "tool-approval-response", approvalId, approved: decision === "approve" }],
    });
    if (fromChat && decision === "reject") {
      const output = { type: "execution-denied" } as const;
      messages.push({ role: "tool", content: [{ type: "tool-result", toolCallId, toolName: "refund", output }] });
    }
  }
  return messages;
}
