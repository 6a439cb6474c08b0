import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { TOP } from "../../build/project.ts";
import { baseConfig } from "../fakes/machined/configs.ts";
import { nicCommands, startToolsHost, startVmtoolsd } from "../fakes/vmware/open-vm-tools.ts";
import { vixProperties, vixRequest } from "../fakes/vmware/recordings.ts";
import { startGuest } from "../fakes/vmware/rig.ts";
import { waitFor } from "../rigs/agent.ts";

// The shipped binary and the real vmtoolsd, on like nodes, are put through one script. Whatever differs must be listed
// here, and have a row in the manual.

const NICS = [
  { name: "eth0", mac: "00:50:56:aa:00:01", addresses: ["192.0.2.20/24", "2001:db8::20/64"] },
  { name: "eth1", mac: "00:50:56:aa:00:02", addresses: ["198.51.100.20/25"] },
];
const NETWORK = `interfaces:
    - interface: eth0
      addresses: [${NICS[0].addresses}]
      routes: [{network: 0.0.0.0/0, gateway: 192.0.2.1, metric: 5}]
    - interface: eth1
      addresses: [${NICS[1].addresses}]
      routes: [{network: 203.0.113.0/24, gateway: 198.51.100.1, metric: 7}]
nameservers: [192.0.2.53]
searchDomains: [example.com]`;
const DEBIAN = {
  links: [
    ...NICS.flatMap(({ name, mac, addresses }) => nicCommands(name, mac, addresses)),
    "route add default via 192.0.2.1 metric 5",
    "route add 203.0.113.0/24 via 198.51.100.1 metric 7",
  ],
  resolvConf: "nameserver 192.0.2.53\nsearch example.com\n",
  pollInterval: 1,
};

const OLD_HOST = ["tools.set.versiontype", "SetGuestInfo  10 ", "SetGuestInfo  11 ", "SetGuestDiskInfo "];
const START_PROGRAM = 185;
/** In XDR: version 1 of the options, present, and all eight empty. With its sync driver off vmtoolsd takes no others. */
const START_WITH_OPTIONS = `vmbackup.startWithOpts \0\0\0\x01\0\0\0\x01${"\0".repeat(32)}`;
const [COMMIT, DONE] = ["prov.snapshotCommit", "req.done"].map((event) => `vmbackup.eventSet ${event}`);
const STATE_CHANGE = "tools.os.statechange.status";

/** `until` is the request that ends a step. */
const SCRIPT = [
  { name: "reset" },
  { name: "ping", command: "ping\0" },
  { name: "Capabilities_Register" },
  { name: "Set_Option broadcastIP 1", until: "info-set guestinfo.ip " },
  { name: "Set_Option synctime 0" },
  { name: "Set_Option noSuchOption 1" },
  { name: "No_Such_Command" },
  { name: "OS_PowerOn", until: STATE_CHANGE },
  { name: "vmbackup.snapshotDone" },
  { name: "vmbackup.abort" },
  { name: "vmbackup.start 1", until: COMMIT },
  { name: "vmbackup.start 1" },
  { name: "vmbackup.snapshotDone", until: DONE },
  { name: "vmbackup.startWithOpts", command: START_WITH_OPTIONS, until: COMMIT },
  { name: "vmbackup.abort", until: DONE },
  { name: "OS_Suspend", until: STATE_CHANGE },
  { name: "OS_Resume", until: STATE_CHANGE },
];

/** A request without its values. */
const kindOf = (request: string) => /^(SetGuestInfo {2}\d+|info-set \S+|\S+)/.exec(request)[0];

async function play(host, powerCalls) {
  const answers = [];
  const step = async ({ name, command = name, until }) => {
    const since = host.log.length;
    const answer = await host.ask(command);
    answers.push([name, answer]);
    if (until) await waitFor(`${until} after ${name} and ${answer}`, () => host.requests(until, since)[0]);
  };
  const reports = () =>
    waitFor("the reports", () => ["nics", "hostName", "os", "uptimeSeconds"].every((fact) => host.guest[fact]));
  await reports();
  // Until its first reset, vmtoolsd uses the oldest form of the disk list.
  const early = host.requests("info-");
  await host.ask("reset");
  const since = host.log.length;
  for (const line of SCRIPT) await step(line);

  // A request whose reply is lost would be sent twice.
  await step({ name: "ping" });
  host.forget();
  for (const line of SCRIPT.slice(0, 4)) await step(line);
  await reports();
  const toolsState = vixProperties(await host.ask(vixRequest(62)));
  await step({ name: "VIX", command: vixRequest(START_PROGRAM) });

  for (const [index, name] of ["OS_Reboot", "OS_Halt"].entries()) {
    await step({ name, until: STATE_CHANGE });
    await waitFor(`the call for ${name}`, () => powerCalls()[index]);
  }
  const requests = [...early, ...host.requests("", since)];
  return {
    ...host.guest,
    ip: host.get("ip"),
    answers,
    toolsState,
    power: powerCalls(),
    events: requests.filter((text) => /^(vmbackup|tools\.os)\./.test(text) && !text.includes("keepAlive")),
    kinds: new Set(requests.map(kindOf)),
    transports: new Set(host.log.map(({ protocol, transport }) => `${protocol} by ${transport}`)),
  };
}

async function playBoth(t, options) {
  const toolsHost = await startToolsHost({ ...options, greeting: [] });
  const vmtoolsd = startVmtoolsd(toolsHost, DEBIAN);
  t.after(() => vmtoolsd.stop().then(() => toolsHost.close()));
  const config = baseConfig({ network: NETWORK }).replace("auto: stable", "hostname: node-1");
  const nics = NICS.map(({ name, mac }) => ({ name, mac }));
  const { host, node } = await startGuest(t, { config, nics }, { ...options, greeting: [] });
  const powerRequests = () => node.powerRequests.map(({ action }) => action);
  return Promise.all([play(host, powerRequests), play(toolsHost, vmtoolsd.shutdownCalls)]);
}

const onlyIn = (one, other) => [...one.keys()].filter((key) => !other.has(key)).sort();

const ONLY_OURS = [
  "info-get",
  "info-set guestinfo.local-ipv4",
  "info-set guestinfo.local-ipv6",
  "info-set guestinfo.talos-guest-agent.status",
  "tools.set.version",
];
const ONLY_THEIRS = [
  "SetGuestInfo  4",
  "info-set guestinfo.vmtools.buildNumber",
  "info-set guestinfo.vmtools.versionNumber",
  "log",
  "tools.capability.features",
  "tools.capability.guest_conf_directory",
  "tools.set.versiontype",
];
const THEIR_ROUTES = ["2001:db8::20/128", "ff00::/8"];
/** Folders, power scripts and the package list. */
const THEIR_PROPERTIES = [203, 4504, 4506, 4507, 4508, 4509, 4525];
/** The names of the OS and of the tools, and their version. */
const NAMING_PROPERTIES = [4500, 4503, 4511, 4520];
const [OUR_REFUSAL, THEIR_REFUSAL] = [3025, 20005];

for (const [name, options] of [
  ["the backdoor", {}],
  ["a hardened VM's vsock and backdoor", { vsock: ["rpci"], hardened: true }],
  ["vsock alone", { vsock: ["rpci", "tclo"] }],
  ["an old host's backdoor", { cookies: false, highBandwidth: false, refuse: OLD_HOST }],
]) {
  test(`over ${name}, the agent differs from vmtoolsd only as listed`, async (t) => {
    const [ours, theirs] = await playBoth(t, options);
    for (const same of ["transports", "events", "hostName", "ip", "nics"]) assert.deepEqual(ours[same], theirs[same]);
    assert.deepEqual(
      ours.nics,
      NICS.map(({ mac, addresses }) => ({ mac, addresses })),
    );
    assert.deepEqual(
      [ours.power, theirs.power],
      [
        ["reboot", "shutdown"],
        ["-r now", "-h now"],
      ],
    );

    const refusal = (error) => ["VIX", `OK ${error} 0 \0`];
    const at = theirs.answers.findIndex(([step]) => step === "VIX");
    assert.deepEqual(theirs.answers[at], refusal(THEIR_REFUSAL));
    assert.deepEqual(ours.answers, theirs.answers.with(at, refusal(OUR_REFUSAL)));

    // An old host makes vmtoolsd fall back to our form of the version.
    assert.deepEqual(onlyIn(ours.kinds, theirs.kinds), options.refuse ? ONLY_OURS.slice(0, -1) : ONLY_OURS);
    assert.deepEqual(onlyIn(theirs.kinds, ours.kinds), ONLY_THEIRS);

    assert.deepEqual(
      ours.routes,
      theirs.routes.filter(({ to }) => !THEIR_ROUTES.includes(to)),
    );
    assert.deepEqual(ours.dns, { ...theirs.dns, domain: "" });
    for (const key of ["architecture", "bitness", "familyName", "kernelVersion"]) {
      assert.equal(ours.os.details?.[key], theirs.os.details?.[key]);
    }

    assert.deepEqual(onlyIn(theirs.toolsState, ours.toolsState), THEIR_PROPERTIES);
    for (const [id, property] of ours.toolsState) {
      const value = NAMING_PROPERTIES.includes(id) ? { value: property.value } : {};
      assert.deepEqual(property, { ...theirs.toolsState.get(id), ...value }, `VIX property ${id}`);
    }
  });
}

test("the manual has a row for each listed difference", () => {
  const manual = readFileSync(join(TOP, "docs/vmware.md"), "utf8");
  const [table] = manual.split("## Differences from vmtoolsd")[1].split("\n## ");
  const requests = [...ONLY_OURS, ...ONLY_THEIRS].map((kind) => kind.replace("info-set ", "").replace("  ", " "));
  for (const item of [...requests, "ff00::/8", OUR_REFUSAL, THEIR_REFUSAL])
    assert.ok(table.includes(`\`${item}\``), item);
});
