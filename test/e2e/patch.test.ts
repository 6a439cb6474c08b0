import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { AGENT_BINARY } from "../rigs/agent.ts";
import { caseFiles } from "../rigs/drives.ts";
import { loopsOnNode } from "../rigs/loops.ts";
import { scratchFolder, succeed } from "../rigs/scratch.ts";

// The real talosctl merges `plan --output patch` into a config that it generated, as Terraform and talhelper do.

const TALOSCTL = process.env.TALOSCTL ?? join(import.meta.dirname, "../../_out/peers/conda/bin/talosctl");
const CASES = join(import.meta.dirname, "../fixtures/cases");
const folder = scratchFolder({ after });
const talosctl = (...words) => `${succeed([TALOSCTL, ...words], { env: { HOME: folder } })}\n`;
const names = readdirSync(CASES).filter((name) => !/^error-/.test(name) && existsSync(join(CASES, name, "about")));

function saved(text, name) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

for (const version of process.env.TALOS_VERSIONS?.split(" ") ?? ["v1.11.1", "v1.12.7"]) {
  test(`on Talos ${version} every case's patch gives a valid config, which the agent never writes`, async (t) => {
    const generate = `gen config demo https://192.0.2.9:6443 --talos-version ${version} --output-types controlplane`;
    const generated = talosctl(...generate.split(" "), "--output", "-", "--with-docs=false", "--with-examples=false");
    const config = saved(generated, "generated.yaml");
    assert.ok(names.length >= 28);
    for (const [index, name] of names.entries()) {
      const links = join(CASES, name, "links.json");
      const plan = [AGENT_BINARY, "plan", join(CASES, name), "--links", links, "--talos-version", version];
      // Every other patch is made without the config, as for Terraform.
      const patch = succeed([...plan, "--output", "patch", ...(index % 2 === 0 ? ["--config", config] : [])]);
      const patched = talosctl("machineconfig", "patch", config, "--patch", `@${saved(`${patch}\n`, "patch.yaml")}`);
      talosctl("validate", "--strict", "--mode", "cloud", "--config", saved(patched, "patched.yaml"));
      assert.equal(succeed([...plan, "--config", join(folder, "patched.yaml")]).trim(), "No change.", name);

      // The same holds for a node that had its network from the agent before it had that config.
      const files = caseFiles(name);
      if (files["metadata.encoding"] || !files["meta-data"]) continue;
      const { node, settle, kill } = loopsOnNode(t, { version, nics: JSON.parse(readFileSync(links, "utf8")) }, files);
      await settle();
      node.applyAsUser(patched);
      await settle();
      kill();
      assert.deepEqual(node.agentWrites, [], name);
    }
  });
}
