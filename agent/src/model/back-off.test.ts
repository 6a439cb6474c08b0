import assert from "node:assert/strict";
import { test } from "node:test";
import { backOffMs } from "./back-off.ts";

test("the delay doubles up to the longest, and stays there however many attempts fail", () => {
  const delays = [0, 1, 2, 3, 4, 5000].map((attempt) => backOffMs(attempt, { firstMs: 250, longestMs: 1500 }));
  assert.deepEqual(delays, [250, 500, 1000, 1500, 1500, 1500]);
});
