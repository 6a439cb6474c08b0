import assert from "node:assert/strict";
import { test } from "node:test";
import { freshClone, scratchFolder, succeed } from "../rigs/scratch.ts";

test("a fresh clone in another folder, under another umask, locale and time zone, builds the same bytes", (t) => {
  const clone = freshClone(scratchFolder(t));
  const env = { TZ: "Asia/Kathmandu", LC_ALL: "C.UTF-8" };
  const printed = succeed(["sh", "-c", "umask 077 && make extension"], { cwd: clone, env });

  const hash = ["sha256sum", "_out/extension-amd64.tar", "_out/extension-arm64.tar", "_out/extension-oci/index.json"];
  assert.equal(succeed(hash, { cwd: clone }), succeed(hash));
  assert.deepEqual(printed.match(/[0-9a-f]{64}/g), succeed(hash).match(/[0-9a-f]{64}/g));
});
