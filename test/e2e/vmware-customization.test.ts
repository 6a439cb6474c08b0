import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { baseConfig } from "../fakes/machined/configs.ts";
import { DEFAULT_MAC } from "../fakes/machined/options.ts";
import { DIALECTS, deployStates, sendPackage } from "../fakes/vmware/customization.ts";
import { startToolsHost, startVmtoolsd } from "../fakes/vmware/open-vm-tools.ts";
import { startGuest } from "../fakes/vmware/rig.ts";
import { custCfg, PASSWORD, packageAround } from "../generators/packages.ts";
import { AGENT_BINARY, waitFor } from "../rigs/agent.ts";
import { attempt, scratchFolder, succeed } from "../rigs/scratch.ts";

// The shipped binary and the real vmtoolsd are sent the same packages, whose cabinets are gcab's.

const work = scratchFolder({ after });

/** The script comes first, so that the settings lie in a later block, which refers back to the earlier ones. */
function gcabPackage(options: string[]): Buffer {
  const folder = mkdtempSync(join(work, "package-"));
  const settings = custCfg({ more: `[PASSWORD]\n-PASS = ${PASSWORD}\n` });
  const files = { "nics.txt": "4000", "Customize.pl": settings.repeat(170), "cust.cfg": settings };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  succeed(["gcab", "--create", ...options, "package.cab", ...Object.keys(files)], { cwd: folder });
  return packageAround(readFileSync(join(folder, "package.cab")));
}

const PACKAGES = [gcabPackage([]), gcabPackage(["--zip"])];

async function customize(host, bytes, dialect) {
  const since = host.log.length;
  const sent = await sendPackage((command) => host.ask(command), bytes, dialect);
  const states = () => deployStates(host, since);
  await waitFor(
    () => `the end of ${states()} after ${JSON.stringify(sent)}`,
    () => /^(?:5|4 10[01]|3 \d)/.test(states().at(-1) ?? ""),
  );
  return { ...sent, states: states() };
}

async function startBoth(t) {
  const toolsHost = await startToolsHost();
  const vmtoolsd = startVmtoolsd(toolsHost);
  t.after(() => vmtoolsd.stop().then(() => toolsHost.close()));
  return { toolsHost, guest: await startGuest(t, { config: baseConfig(), running: false }) };
}

test("under both headers and every version, the agent answers and reports as vmtoolsd does", async (t) => {
  const { toolsHost, guest } = await startBoth(t);
  for (const [index, dialect] of DIALECTS.entries()) {
    const bytes = PACKAGES[index % 2];
    const [ours, theirs] = await Promise.all([guest.host, toolsHost].map((host) => customize(host, bytes, dialect)));
    assert.deepEqual(ours, theirs, JSON.stringify(dialect));
    assert.deepEqual(ours.states, ["3", "4 0", "4 103@4000", "4 104@4000", "5 0"]);
  }
  await guest.shows(["192.0.2.20/24"]);
  assert.equal(guest.node.hostname, "cp-1");
  assert.ok(![guest.agent.log, ...guest.host.requests(), guest.node.config].join().includes(PASSWORD));

  for (const host of [guest.host, toolsHost]) {
    const since = host.log.length;
    assert.match(await host.ask("deployPkg.deploy /var/run/none"), /^ERROR /);
    assert.deepEqual(
      deployStates(host, since).map((state) => state.slice(0, 3)),
      ["3", "3 5"],
    );
  }
});

test("the binary goes from a template with no config to a configured node that the host can see", async (t) => {
  const guest = await startGuest(t, {
    platform: "metal",
    config: undefined,
    nics: [{ name: "eth0", mac: DEFAULT_MAC }],
  });
  const { node, host } = guest;
  assert.equal((await customize(host, PACKAGES[1])).states.at(-1), "5 0");
  assert.deepEqual([node.stage, node.addresses()], ["maintenance", ["192.0.2.20/24"]]);
  await guest.reboot();
  await guest.agent.waitForStatus("applied");
  node.applyAsUser(baseConfig());
  await guest.until("the name", () => host.guest.hostName?.startsWith("cp-1") && node.config.includes("192.0.2.20/24"));
  await guest.shows(["192.0.2.20/24"]);
  assert.equal(host.guest.routes.find(({ to }) => to === "0.0.0.0/0").via, "192.0.2.1");
});

test("inspect reads an unpacked package, with the cloud-init data that it names", () => {
  const folder = mkdtempSync(join(work, "unpacked-"));
  writeFileSync(join(folder, "cust.cfg"), "[CLOUDINIT]\nMETADATA = a.yaml\n");
  writeFileSync(join(folder, "a.yaml"), "local-hostname: raw-1\n");
  assert.equal(JSON.parse(succeed([AGENT_BINARY, "inspect", "--json", folder])).hostname, "raw-1");
});

test("inspect reads gcab's packages, and refuses one with a changed byte by its checksum", () => {
  for (const bytes of PACKAGES) {
    const path = join(work, "imcf-package");
    writeFileSync(path, bytes);
    const shown = succeed([AGENT_BINARY, "inspect", path]);
    assert.match(shown, /192\.0\.2\.20\/24/);
    assert.ok(!shown.includes(PASSWORD));
    writeFileSync(path, bytes.with(-20, bytes.at(-20) ^ 1));
    const { status, stderr } = attempt([AGENT_BINARY, "inspect", path]);
    assert.deepEqual([status, stderr], [1, `error: ${path}: a block of the cabinet fails its checksum\n`]);
  }
});
