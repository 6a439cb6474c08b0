import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { watchDevices } from "./device-watcher.ts";

test("only a matching device that comes or goes is announced, and a missing /dev shows as inactive", async (t) => {
  const root = mkdtempSync(join(tmpdir(), "device-watcher-"));
  t.after(() => rmSync(root, { recursive: true }));
  const seen: string[] = [];
  let announced = 0;
  const matches = (name: string) => seen.push(name) > 0 && name.startsWith("vport");
  const start = () => watchDevices(root, matches, () => announced++, t.signal);
  assert.equal(start().active, false);

  mkdirSync(join(root, "dev"));
  assert.equal(start().active, true);
  writeFileSync(join(root, "dev/vport0p1"), "a write is no arrival");
  rmSync(join(root, "dev/vport0p1"));
  writeFileSync(join(root, "dev/sda"), "");
  // Events come in order, so all earlier ones have been handled by then.
  while (!seen.includes("sda")) await setTimeout(5, undefined, { signal: t.signal });
  assert.equal(announced, 2);
});
