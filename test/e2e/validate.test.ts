import "../rigs/loopback.ts";
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import fc from "fast-check";
import { buriedByCaphv } from "../fakes/caphv.ts";
import { settingsDocument } from "../fakes/machined/configs.ts";
import { networks } from "../generators/plan-inputs.ts";
import { AGENT_BINARY } from "../rigs/agent.ts";
import { caseFiles } from "../rigs/drives.ts";
import { DISC, startWithDisc } from "../rigs/node-with-disc.ts";
import { plan } from "../rigs/planning.ts";
import { attempt, scratchFolder, succeed } from "../rigs/scratch.ts";

// The real talosctl validates what the agent writes, on configs that it generated itself.

const TALOSCTL = join(import.meta.dirname, "../../_out/peers/conda/bin/talosctl");
const CASES = join(import.meta.dirname, "../fixtures/cases");
const folder = scratchFolder({ after });
const options = { env: { HOME: folder } };
const validate = (path) => attempt([TALOSCTL, "validate", "--strict", "--mode", "cloud", "--config", path], options);

function generate(version, type = "controlplane") {
  const patch = JSON.stringify({
    machine: { network: { interfaces: [{ interface: "eth0", vip: { ip: "192.0.2.9" } }] } },
  });
  const words = `gen config demo https://192.0.2.9:6443 --talos-version ${version} --output-types ${type} --output -`;
  return `${succeed([TALOSCTL, ...words.split(" "), "--config-patch-control-plane", patch], options)}\n`;
}

function saved(text, name = "planned.yaml") {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

function assertValid(text, what) {
  const { status, stderr } = validate(saved(text));
  assert.equal(status, 0, `${what}: ${stderr}`);
}

test("the validator refuses a config in the wrong shape", () => {
  const clash = generate("v1.12").replace("    network:\n", "$&        hostname: node-1\n");
  assert.match(validate(saved(clash)).stderr, /hostname/);
});

for (const [version, type] of [
  ["v1.10", "controlplane"],
  ["v1.11", "worker"],
  ["v1.12", "controlplane"],
]) {
  test(`every case's plan is valid on a ${type} config generated for ${version}`, () => {
    const config = saved(generate(version, type), "generated.yaml");
    const cases = readdirSync(CASES).filter((name) => !/^error-/.test(name) && existsSync(join(CASES, name, "about")));
    assert.ok(cases.length >= 28);
    for (const name of cases) {
      const inputs = [join(CASES, name), "--links", join(CASES, name, "links.json"), "--config", config];
      assertValid(succeed([AGENT_BINARY, "plan", ...inputs, "--talos-version", version, "--output", "config"]), name);
    }
  });
}

test("plans of generated metadata are valid, link documents among them", () => {
  const config = generate("v1.12");
  const given = { machine: { talosVersion: "v1.12.7" }, settings: { pinNodeIp: true } };
  const planned = fc
    .sample(networks, { seed: 20261225, numRuns: 40 })
    .map((network) => plan(config, { ...given, network }));
  assert.ok(planned.some(({ ofKind }) => ofKind("LinkConfig").length > 0 && ofKind("DHCPv4Config").length > 0));
  for (const { text, after } of planned) assertValid(text, JSON.stringify(after?.wanted));
});

test("every config that the running agent writes is valid: first, labelled, repaired and released", async (t) => {
  const settings = ["GUEST_AGENT_PIN_NODE_IP=true", "GUEST_AGENT_VIP_LABEL=example.com/vip"];
  const user = generate("v1.12");
  const config = `${user}---\n${settingsDocument(...settings)}`;
  const { node, agent } = await startWithDisc(t, { config }, DISC);
  const steps = [
    () => {},
    () => node.holdVip("192.0.2.9"),
    () => node.applyAsUser(config),
    () => {
      node.finishBoot();
      node.applyAsUser(`${user}---\n${settingsDocument("GUEST_AGENT_MODE=release")}`);
    },
  ];
  for (const [index, step] of steps.entries()) {
    step();
    await agent.waitFor(`write ${index + 1}`, () => node.agentWrites.length > index);
  }
  for (const [index, text] of node.agentWrites.entries()) assertValid(text, `write ${index + 1}`);
});

test("the config that is recovered from CAPHV's user data is valid", async (t) => {
  const name = "caphv-eth0-on-predictable-name";
  const nics = JSON.parse(readFileSync(join(CASES, name, "links.json"), "utf8"));
  const files = { ...caseFiles(name), "user-data": buriedByCaphv(generate("v1.12")) };
  const { node, agent } = await startWithDisc(t, { nics }, files);
  await agent.waitForStatus("applied");
  assertValid(node.agentWrites[0], "recovered");
});
