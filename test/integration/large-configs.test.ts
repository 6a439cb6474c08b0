import assert from "node:assert/strict";
import { test } from "node:test";
import { baseConfig } from "../fakes/machined/configs.ts";
import { startRig } from "../rigs/agent.ts";
import { insert } from "../rigs/drives.ts";
import { noCloud, staticNetwork } from "../rigs/planning.ts";

async function applied(t, config) {
  const { root, node, startAgent } = await startRig({ config }, t);
  insert(root, noCloud(staticNetwork()));
  const status = await startAgent().waitForStatus("applied");
  assert.deepEqual([node.agentWrites.length, status.warnings], [1, []]);
  return node.config;
}

test("a config of 9 MB, whose events are past 32 MiB, gets its address and keeps its bytes", async (t) => {
  const comments = `# ${"é’".repeat(200)}\n`.repeat(9000);
  assert.ok((await applied(t, comments + baseConfig())).startsWith(comments));
});

test("a config keeps its byte order mark", async (t) => {
  assert.match(await applied(t, `\uFEFF${baseConfig()}`), /^\uFEFF[^\uFEFF]*192\.0\.2\.21/);
});
