import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import fc from "fast-check";
import { parse } from "yaml";
import { networks, userConfigs } from "../../generators/plan-inputs.ts";
import { AGENT_BINARY } from "../../rigs/agent.ts";
import { noCloud } from "../../rigs/planning.ts";
import { lives, newNode, settings } from "./life.ts";
import { NICS } from "./networks.ts";

// `plan --output config` shows the very config that the service writes on a node's first boot.

const SEED = 20261226;
const SETTINGS = ["PIN_NODE_IP=true", "HOSTNAME=never", "VIP_LABEL=vip"];
const MODES = ["apply", "apply", "apply", "apply", "apply", "report-only", "release"];
const inputs = fc.record({
  user: userConfigs,
  network: networks,
  lines: fc.subarray(SETTINGS),
  mode: fc.constantFrom(...MODES),
});

/** A config's text without the ledger's line, and the ledger without what `plan` cannot know. */
function comparable(text) {
  const line = /^.*LEDGER=.*$/m;
  const [entry] = parse(line.exec(text)?.[0] ?? "['LEDGER={}']");
  const { uuid: _uuid, source: _source, nics: _nics, ...ledger } = JSON.parse(entry.slice("LEDGER=".length));
  return { text: text.replace(line, ""), ledger };
}

async function planned({ root }, config, files, version) {
  root.write("config.yaml", config);
  root.write("links.json", JSON.stringify(NICS));
  for (const [name, text] of Object.entries(files)) root.write(join("metadata", name), text);
  const options = ["--config", "config.yaml", "--links", "links.json", "--talos-version", version];
  const command = ["plan", "metadata", ...options, "--output", "config"];
  return (await promisify(execFile)(AGENT_BINARY, command, { cwd: root.path })).stdout;
}

lives("plan and the service", (test) => {
  const samples = fc.sample(inputs, { seed: SEED, numRuns: Number(process.env.RUNS ?? 16) });
  for (const [index, { user, network, lines, mode }] of samples.entries()) {
    test(`they give the same config for input ${index} of seed ${SEED}`, async (t) => {
      const newline = user.text.includes("\r") ? "\r\n" : "\n";
      const config = user.text + `---\n${settings(`MODE=${mode}`, ...lines)}`.replaceAll("\n", newline);
      const disc = noCloud(network);
      const life = await newNode(t, { version: user.version, config, disc });
      life.startAgent();
      const expected = await planned(life, config, disc, user.version);
      await life.until("a write or a state", () => life.writes > 0 || (life.status?.state ?? "waiting") !== "waiting");
      await life.catchUp();
      assert.deepEqual(comparable(life.node.config), comparable(expected));
      life.assertWrites(expected === config ? 0 : 1);
    });
  }
});
