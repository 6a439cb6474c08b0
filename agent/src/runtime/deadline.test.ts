import assert from "node:assert/strict";
import { test } from "node:test";
import { VirtualClock } from "../../../test/fakes/virtual-clock.ts";
import { withDeadline } from "./deadline.ts";

for (const [name, { workMs, stopAtMs, graceMs }, expected] of [
  ["work that ends in time gives its result", { workMs: 400 }, "done at 400"],
  ["work that ignores its signal is given up on", { workMs: 9000 }, "too slow at 1000"],
  ["a stop rejects at once", { workMs: 400, stopAtMs: 100 }, "the agent is stopping at 100"],
  ["work may end within the grace time", { workMs: 400, stopAtMs: 100, graceMs: 500 }, "done at 400"],
  ["the grace time runs out", { workMs: 900, stopAtMs: 100, graceMs: 500 }, "the agent is stopping at 600"],
  ["the grace time does not extend the deadline", { workMs: 9000, stopAtMs: 900, graceMs: 500 }, "too slow at 1000"],
]) {
  test(name, async () => {
    const clock = new VirtualClock();
    const start = clock.now();
    const stop = new AbortController();
    if (stopAtMs) clock.after(stopAtMs, () => stop.abort());
    let workSignal: AbortSignal;
    let cancelWork: () => void;
    const result = withDeadline({ clock, ms: 1000, signal: stop.signal, message: "too slow", graceMs }, (signal) => {
      workSignal = signal;
      return new Promise((resolve) => (cancelWork = clock.after(workMs, () => resolve("done"))));
    });
    const outcome = result.catch((error) => error.message).then((text) => `${text} at ${clock.now() - start}`);
    assert.equal(await clock.run(outcome), expected);
    assert.equal(workSignal.aborted, true);
    cancelWork();
    assert.equal(clock.pendingTimers, 0);
  });
}
