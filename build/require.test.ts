import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { attempt, scratchFolder, succeed } from "../test/rigs/scratch.ts";

const BASE = ["make", "mkdir", "dirname", "uname", "cat", "cmp", "flock"];

for (const [target, present, message] of [
  ["demo", [], /Missing prerequisite: npm. To get it: install Node 20 or later/],
  ["demo", ["node", "npm"], /Missing prerequisite: cc. To get it: apt-get install build-essential/],
  ["push IMAGE=registry.example.com/agent", ["node", "npm"], /Missing prerequisite: crane. To get it: /],
]) {
  test(`make ${target} with only [${present}] names what is missing, and how to get it`, (t) => {
    const bin = scratchFolder(t);
    for (const name of [...BASE, ...present]) symlinkSync(succeed(["sh", "-c", `command -v ${name}`]), join(bin, name));
    const { status, stderr } = attempt(["make", ...target.split(" "), `PATH=${bin}`], { env: { CC: "" } });
    assert.equal(status, 2);
    assert.match(stderr, message);
    assert.doesNotMatch(stderr, /^\s+at /m);
  });
}
