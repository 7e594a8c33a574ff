import assert from "node:assert/strict";
import { it } from "node:test";
import { declared, dev, fresh, intents, launch, provider } from "./site.js";

export function restartTests(): void {
  it("in mid-call leaves a worker and a guard one effect each, and the worker goes on", async (t) => {
    const [tool, worked, guarded, later] = [fresh(), fresh(), fresh(), fresh()];
    const paid = [provider.hangNextReply(worked), provider.hangNextReply(guarded)];
    launch(t, "worker", tool);
    const guard = launch(t, "guard", guarded);
    await declared(tool);
    await intents.submit({ id: worked, tool, args: { order: worked, amount: 5 } }, { waitMs: 0 });
    await Promise.all(paid);
    await dev.restart(() => {
      provider.release(worked);
      provider.release(guarded);
    });
    assert.deepEqual(await guard.output(), { refunds: 1 });
    assert.deepEqual((await intents.wait(worked)).result, { refunds: 1 });
    assert.equal((await intents.submit({ id: later, tool, args: { order: later, amount: 5 } })).state, "succeeded");
    assert.deepEqual(
      [worked, guarded, later].map((order) => provider.amounts(order)),
      [["5"], ["1500"], ["5"]],
    );
  });
}
