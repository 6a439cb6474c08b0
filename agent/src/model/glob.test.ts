import assert from "node:assert/strict";
import { test } from "node:test";
import { matchesGlob } from "./glob.ts";

for (const [pattern, text, expected] of [
  ["eth*", "eth0", true],
  ["eth*", "veth0", false],
  ["en?1*s0", "enp11s0", true],
  ["eth[0-2]", "eth3", false],
  ["eth[!0-2]", "eth3", true],
  ["eth0.7", "eth0x7", false],
  ["eth[", "eth[", true],
  ["*", "", true],
  [`${"*a".repeat(200)}b`, "a".repeat(2000), false],
]) {
  test(`${pattern.slice(0, 12)} on ${text.slice(0, 12)} is ${expected}`, () => {
    assert.equal(matchesGlob(pattern, text), expected);
  });
}
