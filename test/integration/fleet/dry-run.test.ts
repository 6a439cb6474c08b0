import "../../rigs/loopback.ts";
import assert from "node:assert/strict";
import { test } from "node:test";
import { baseConfig, SECRET, settingsDocument } from "../../fakes/machined/configs.ts";
import { DEFAULT_MAC } from "../../fakes/machined/options.ts";
import { startRig } from "../../rigs/agent.ts";
import { insert } from "../../rigs/drives.ts";
import { startLaptop } from "../../rigs/laptop.ts";
import { loopsOnNode } from "../../rigs/loops.ts";
import { caughtUp, DISC, startWithDisc } from "../../rigs/node-with-disc.ts";

// What the agent says that it would do, in the status and in `plan`, against what it then does and logs.

const LEASED = [{ name: "eth0", mac: DEFAULT_MAC, lease: { address: "192.0.2.50/24", gateway: "192.0.2.1" } }];
const under = (mode) => baseConfig({ documents: [settingsDocument(`GUEST_AGENT_MODE=${mode}`)] });
const network = (address, more = "") =>
  `version: 2\nethernets:\n  eth0: {addresses: [${address}], gateway4: 192.0.2.1, ${more}}\n`;
const disc = (...given) => ({ ...DISC, "network-config": network(...given) });
const FIRST = disc("192.0.2.21/24", "mtu: 9000, nameservers: {addresses: [192.0.2.53], search: [example.com]}");

/** The audit trail of one holder, in the words of `wouldChange`. */
function trail(log, holder) {
  const lines = [...log.matchAll(/^info (add|remov)ing (.*) source=(\S+) (?:to|from)=(\w+)$/gm)];
  return lines.filter((line) => line[4] === holder).map(([, verb, text]) => `${verb.replace("v", "ve")} ${text}`);
}
const sorted = (lines) => lines.map((line) => line.replace(/, and its address [\d.]+/, "")).sort();
const addsAndRemoves = (changes) => sorted(changes.filter((change) => /^(?:add|remove) /.test(change)));

test("report-only and plan --node list what apply then does, and the log says each of it", async (t) => {
  const rig = await startWithDisc(t, { platform: "metal", nics: LEASED, config: under("report-only") }, FIRST);
  const { agent, node, api } = rig;
  await agent.waitForStatus(({ wouldChange }) => wouldChange.some((change) => change.startsWith("move")));
  await caughtUp(rig, agent);
  const { wouldChange, state } = agent.status();
  const effects = [
    "remove the lease of eth0 (DHCPv4), and its address 192.0.2.50: the new metadata lacks it",
    "move the node IP from 192.0.2.50 to 192.0.2.21",
    `rename the node from ${node.hostname} to node-1`,
  ];
  const added = [
    ...["the address 192.0.2.21/24", "the route to 0.0.0.0/0 via 192.0.2.1", "the name server 192.0.2.53"],
    ...["the host name node-1", "the MTU 9000 of eth0", "the search domain example.com"],
  ];
  assert.deepEqual(wouldChange, [...added.map((item) => `add ${item}: the metadata asks for it`), ...effects]);
  assert.equal(state, "nothing-to-do");

  const { run } = await startLaptop(t, { a: api });
  const plan = await run(["plan", "--node", "a", "--json", "--exit-code"]);
  const report = JSON.parse(plan.stdout);
  assert.deepEqual([plan.status, report.wouldChange, report.effects], [3, wouldChange, effects]);
  assert.ok(report.output.endsWith(`@@ effects on the node\n${effects.map((effect) => `! ${effect}\n`).join("")}`));
  assert.ok(report.output.includes("+     - 192.0.2.21/24\n") && !plan.stdout.includes(SECRET));
  assert.deepEqual([node.agentWrites, node.metaWrites, /adding|removing/.test(agent.log)], [[], [], false]);

  node.applyAsUser(under("apply"));
  const applied = await agent.waitForStatus("applied");
  await agent.waitFor("META", () => trail(agent.log, "META").length > 0);
  assert.deepEqual(sorted(trail(agent.log, "config")), addsAndRemoves(wouldChange));
  assert.match(
    agent.log,
    /^info adding the address 192.0.2.21\/24: the metadata asks for it source=\/dev\/sr0 to=META$/m,
  );
  assert.deepEqual([node.nodeIp, node.hostname, applied.wouldChange], ["192.0.2.21", "node-1", []]);

  node.finishBoot();
  await caughtUp(rig, agent);
  assert.deepEqual(await run(["plan", "-n", "a", "--exit-code"]), { status: 0, stdout: "No change.\n", stderr: "" });
  node.applyAsUser(node.config.replace("MODE=apply", "MODE=report-only"));
  await caughtUp(rig, agent);
  assert.deepEqual(agent.status().wouldChange, []);
});

test("plan foretells new metadata for a member, from the node or from its config, as the next boot logs it", async (t) => {
  const rig = await startWithDisc(t, { platform: "metal", config: baseConfig() }, FIRST);
  const { node, api, root } = rig;
  await rig.agent.waitForStatus("applied");
  node.finishBoot();
  await caughtUp(rig, rig.agent);
  const { run, write } = await startLaptop(t, { a: api });
  const second = disc("192.0.2.22/24");
  for (const [name, text] of Object.entries(second)) write(`seed/${name}`, text);
  write("live.yaml", node.config);
  write("links.json", JSON.stringify([{ name: "eth0", mac: DEFAULT_MAC }]));
  const live = JSON.parse((await run(["plan", "seed", "--node", "a", "--json"])).stdout);
  assert.deepEqual(live.effects, ["move the node IP from 192.0.2.21 to 192.0.2.22"]);
  const offline = await run(["plan", "seed", "--config", "live.yaml", "--links", "links.json", "--json"]);
  assert.deepEqual([offline.status, JSON.parse(offline.stdout).wouldChange], [0, live.wouldChange]);

  await rig.goDown();
  insert(root, second);
  await rig.reboot();
  const agent = rig.startAgent();
  await agent.waitFor("the write", () => agent.log.includes("config updated"));
  assert.deepEqual(sorted(trail(agent.log, "config")), addsAndRemoves(live.wouldChange));
  assert.equal(live.wouldChange.filter((change) => change.startsWith("remove")).length, 4);
});

test("plan --node gives a patch from the record alone, only reads, and names the role that it lacks", async (t) => {
  const rig = await startWithDisc(t, { platform: "metal", config: under("keep-config") }, FIRST);
  const { node, api, root, agent } = rig;
  await agent.waitForStatus("applied");
  node.finishBoot();
  await caughtUp(rig, agent);
  const { run, write, apid } = await startLaptop(t, { a: api });
  assert.equal((await run(["plan", "-n", "a", "--exit-code"])).status, 0);
  const withAgent = await run(["plan", "--node", "a", "--output", "patch"]);
  assert.match(withAgent.stdout, /192\.0\.2\.21\/24[\s\S]*hostname: node-1/);
  await agent.stop();
  root.clearRun();
  const fromRecord = await run(["plan", "--node", "a", "--output", "patch"]);
  assert.deepEqual([fromRecord.status, fromRecord.stdout], [0, withAgent.stdout]);
  assert.match(fromRecord.stderr, /only its record is known/);
  root.write("proc/cmdline", "quiet talos.environment=GUEST_AGENT_PIN_NODE_IP=true\n");
  assert.match((await run(["plan", "-n", "a", "--output", "patch"])).stdout, /validSubnets/);
  const methods = new Set(node.calls.filter(({ caller }) => caller === "tls").map(({ method }) => method));
  assert.deepEqual([...methods].sort(), ["Read", "Version", "Watch"]);

  write("reader", apid.talosconfig(apid.context("os:reader")));
  for (const [words, status, message] of [
    ["-n a --talosconfig reader", 1, /^error: a: .*needs the role os:admin, and the talosconfig has os:reader/],
    ["-n b --json", 1, /^error: b: there is no route to it/],
    ["-n a,b", 2, /one node/],
    ["-n a --config x", 2, /do not go together/],
    ["--config x --context c", 2, /--context needs --node/],
  ]) {
    const result = await run(["plan", ...words.split(" ")]);
    assert.deepEqual([result.status, message.test(result.stderr)], [status, true], result.stderr);
  }
});

test("plan on files tells of a lease that would end, and under report-only of what apply would do", async (t) => {
  const { run, write } = await startLaptop(t, {});
  for (const [name, text] of Object.entries(FIRST)) write(`seed/${name}`, text);
  const plan = (mode, ...words) => run(["plan", "seed", "--config", write("node.yaml", under(mode)), ...words]);
  const applying = await plan("apply");
  assert.match(applying.stdout, /^@@ effects on the node\n! remove the lease of eth0 \(DHCPv4\), if there is one/m);
  const reporting = await plan("report-only", "--exit-code");
  assert.deepEqual([applying.status, reporting.status, reporting.stdout], [0, 3, "No change.\n"]);
  assert.match(reporting.stderr, /^note: apply would add the address 192\.0\.2\.21\/24/m);
});

test("before there is a config, report-only lists what META would get", async (t) => {
  const env = { GUEST_AGENT_MODE: "report-only" };
  const rig = await startRig({ platform: "metal", nics: LEASED }, t);
  insert(rig.root, FIRST);
  const reporter = rig.startAgent({ env });
  const { wouldChange } = await reporter.waitForStatus((status) => status.wouldChange.length > 0);
  await reporter.stop();
  const agent = rig.startAgent();
  await agent.waitForStatus("applied");
  // The status follows Talos's event, and the trail its answer to the call.
  await caughtUp(rig, agent);
  assert.deepEqual(sorted(trail(agent.log, "META")), addsAndRemoves(wouldChange));
});

test("report-only says that apply would take the machine config in the metadata", async (t) => {
  const files = { ...FIRST, "user-data": baseConfig() };
  const { agent } = await startWithDisc(t, { platform: "metal" }, files, { env: { GUEST_AGENT_MODE: "report-only" } });
  await agent.waitForStatus(({ wouldChange }) => wouldChange[0] === "apply the machine config that the metadata holds");
});

test("off metal the trail has what netlink adds before there is a config, and a repair says that it is one", async (t) => {
  const { node, settle, lines } = loopsOnNode(t, { platform: "vmware" }, FIRST);
  const log = () => lines.join("\n").replace(/\{"source":"(.*)","\w+":"(\w+)"\}/g, "source=$1 to=$2");
  await settle();
  assert.deepEqual(sorted(trail(log(), "kernel")), [
    "add the MTU 9000 of eth0: the metadata asks for it",
    "add the address 192.0.2.21/24: the metadata asks for it",
    "add the route to 0.0.0.0/0 via 192.0.2.1: the metadata asks for it",
  ]);
  for (const _ of ["the first config", "a whole one"]) {
    node.applyAsUser(baseConfig(), "auto");
    await settle();
  }
  assert.ok(trail(log(), "config").includes("add the address 192.0.2.21/24: the machine config has lost it"));
});
