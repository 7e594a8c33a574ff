import { simulateReadableStream } from "ai";
import { MockLanguageModelV3 } from "ai/test";

type Prompt = Parameters<MockLanguageModelV3["doGenerate"]>[0]["prompt"];

const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 },
};

/** A model that asks for these refunds, and then says in JSON what it heard of them. */
export function scriptedModel(calls: object[]): MockLanguageModelV3 {
  const toolCalls = calls.map((args, index) => ({
    type: "tool-call" as const,
    toolCallId: `call-${index}`,
    toolName: "refund",
    input: JSON.stringify(args),
  }));
  const finish = (unified: "stop" | "tool-calls") => ({ finishReason: { unified, raw: undefined }, usage });
  const isFirstTurn = (prompt: Prompt) => prompt.at(-1)?.role === "user";
  return new MockLanguageModelV3({
    doGenerate: ({ prompt }) =>
      Promise.resolve(
        isFirstTurn(prompt)
          ? { content: toolCalls, ...finish("tool-calls"), warnings: [] }
          : { content: [{ type: "text", text: heardIn(prompt) }], ...finish("stop"), warnings: [] },
      ),
    doStream({ prompt }) {
      const text = [
        { type: "text-start", id: "text" },
        { type: "text-delta", id: "text", delta: heardIn(prompt) },
        { type: "text-end", id: "text" },
      ] as const;
      const end = { type: "finish", ...finish(isFirstTurn(prompt) ? "tool-calls" : "stop") } as const;
      const chunks = [...(isFirstTurn(prompt) ? toolCalls : text), end];
      return Promise.resolve({ stream: simulateReadableStream({ chunks }) });
    },
  });
}

function heardIn(prompt: Prompt): string {
  const results = prompt
    .flatMap((message) => (message.role === "tool" ? message.content : []))
    .filter((part) => part.type === "tool-result")
    .sort((a, b) => a.toolCallId.localeCompare(b.toolCallId));
  return JSON.stringify(results.map(({ output }) => (output.type === "execution-denied" ? "rejected" : output.value)));
}
