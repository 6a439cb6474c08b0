import assert from "node:assert/strict";
import { test } from "node:test";
import { PLANTS } from "../../simulation/plants.ts";
import { mixOf, simulate } from "../../simulation/simulate.ts";

const SEEDS = Array.from({ length: 300 }, (_, index) => index + 1);
/** The runs in which a fault shows soonest. */
const MIX_FOR = { "config kept": "writes", "a member stays who it is": "members", "workloads do not steer": "members" };
/** Seeds that found a fault late in the search. They are tried first, and one that no longer finds it only costs time. */
const FOUND_BY = {
  "forgets its open writes when it is killed": 48,
  "writes over a pending change": 21,
  "takes metadata that states no network for an empty one": 64,
  "leaves a node without its address in a try": 49,
  "does not notice the kubelet": 11,
  "takes every source for the host's": 14,
  "trusts an address that the kernel never got": 16,
  "takes every address for a static one": 28,
  "empties its list while Talos is away": 19,
  "writes without end": 139,
  "never sends its write": 4,
};

for (const [fault, invariant, plant] of PLANTS) {
  test(`an agent that ${fault} breaks "${invariant}"`, async (t) => {
    const seeds = SEEDS.filter((seed) => mixOf(seed) === (MIX_FOR[invariant] ?? "decisions"));
    for (const seed of new Set([FOUND_BY[fault] ?? seeds[0], ...seeds])) {
      const { violations } = await simulate(seed, plant);
      if (violations.some((found) => found.invariant === invariant)) return t.diagnostic(`found by seed ${seed}`);
    }
    assert.fail("no run found the fault");
  });
}
