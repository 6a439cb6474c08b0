import "../../rigs/loopback.ts";
import assert from "node:assert/strict";
import { test } from "node:test";
import { baseConfig, SECRET } from "../../fakes/machined/configs.ts";
import { DEFAULT_MAC } from "../../fakes/machined/options.ts";
import { connectHgfs, deployStates, sendPackage } from "../../fakes/vmware/customization.ts";
import { configWith } from "../../fakes/vmware/rig.ts";
import { cabinetOf, custCfg, PASSWORD, packageAround, packageOf } from "../../generators/packages.ts";
import { startVm } from "../../rigs/customized-node.ts";

const ADDRESS = "192.0.2.20/24";
const PACKAGE = packageOf(custCfg());
const STARTED = ["3", "4 0", "4 103@4000", "4 104@4000"];
const SUCCESS = [...STARTED, "5 0"];
const RUNNING = { config: baseConfig(), running: true };
const CLONE = { uuid: "4210ffff-c3d4-4e5f-8a6b-7c8d9e0f1a2b", nics: [{ name: "eth0", mac: "00:50:56:aa:00:09" }] };
const CLONES_PACKAGE = packageOf(custCfg({ name: "cp-2", mac: CLONE.nics[0].mac, address: "192.0.2.22" }));
const RAW = "[CLOUDINIT]\nMETADATA = metadata\nUSERDATA = userdata\n";

const metadataFor = (address) => `local-hostname: other
network: {version: 2, ethernets: {id0: {match: {macaddress: "${DEFAULT_MAC}"}, addresses: [${address}]}}}`;
const ovfWith = (properties) =>
  `<Environment><PropertySection>${Object.entries(properties)
    .map(([key, value]) => `<Property key="guestinfo.${key}" value="${value}"/>`)
    .join("")}</PropertySection></Environment>`;
const OVF = ovfWith({ hostname: "other", ipaddress: "192.0.2.99", netmask: "24" });

function assertFailure(states, pattern) {
  assert.deepEqual(states.slice(0, -1), STARTED);
  assert.match(states.at(-1), pattern);
}

for (const platform of ["vmware", "metal"]) {
  test(`on ${platform}: a template with no config, a customization, a reboot, a first config, and the host's view`, async (t) => {
    const vm = await startVm(t, { platform });
    const { node, host } = vm;
    const seen = () => [host.guest.nics[0].addresses, host.guest.routes.find(({ to }) => to === "0.0.0.0/0")?.via];
    assert.deepEqual([node.stage, node.addresses()], ["maintenance", []]);

    let atSuccess: unknown;
    host.on("message", ({ text }) => {
      if (text.startsWith("deployPkg.update.state 5")) atSuccess = [node.addresses(), node.meta.has(0x0e)];
    });
    assert.deepEqual(await vm.customize(PACKAGE), SUCCESS);
    assert.deepEqual(atSuccess, [[ADDRESS], true]);
    assert.deepEqual([vm.status().state, vm.status().source], ["applied", "guest customization"]);

    await vm.reboot();
    assert.deepEqual([node.stage, node.addresses(), vm.status().state], ["maintenance", [ADDRESS], "applied"]);
    node.applyAsUser(baseConfig());
    await vm.clock.advance(3000);
    node.finishBoot();
    await vm.clock.advance(3000);
    assert.deepEqual([node.hostname, ...seen()], ["cp-1", [ADDRESS], "192.0.2.1"]);
    assert.match(node.config, /192\.0\.2\.53/);

    await vm.reboot({ running: true });
    assert.deepEqual([node.hostname, ...seen(), vm.status().state], ["cp-1", [ADDRESS], "192.0.2.1", "applied"]);
    assert.match(vm.status().cause, /customization/);
  });
}

test("it counts on a running node whose metadata came from elsewhere, and nothing that a pod wrote counts with it", async (t) => {
  const vm = await startVm(t, RUNNING, { guestinfo: { ovfEnv: OVF } });
  assert.deepEqual(vm.node.addresses(), ["192.0.2.99/24"]);
  const name = vm.node.hostname;
  vm.host.set("metadata", metadataFor("192.0.2.66/24"));
  assert.deepEqual(await vm.customize(PACKAGE), SUCCESS);
  assert.deepEqual([vm.node.addresses(), vm.node.hostname], [[ADDRESS], name]);
  await vm.reboot();
  assert.deepEqual(vm.node.addresses(), [ADDRESS]);
});

test("with every source allowed, a push on a running node still reads no other", async (t) => {
  const vm = await startVm(t, RUNNING, { settings: ["SOURCES=all"] });
  vm.host.set("metadata", metadataFor("192.0.2.66/24"));
  assert.deepEqual(await vm.customize(PACKAGE, 60_000), SUCCESS);
  assert.deepEqual(vm.node.addresses(), [ADDRESS]);
});

for (const [what, guestinfo, settings] of [
  ["a later source", { ovfEnv: OVF }],
  ["a later source that the settings name", { ovfEnv: OVF }, ["SOURCES=all"]],
  ["a later source that is damaged", { ovfEnv: "<Environment" }],
  ["metadata without a network", { metadata: "instance-id: a\nlocal-hostname: other" }],
  ["a name alone", { userdata: "#cloud-config\nhostname: other" }],
]) {
  test(`neither the package nor its record gives way to ${what}`, async (t) => {
    const vm = await startVm(t, {}, { guestinfo, settings });
    assert.deepEqual(await vm.customize(PACKAGE), SUCCESS);
    await vm.reboot();
    assert.deepEqual([vm.node.addresses(), vm.status().state], [[ADDRESS], "applied"]);
    vm.node.applyAsUser(baseConfig());
    await vm.clock.advance(3000);
    assert.equal(vm.node.hostname, "cp-1");
    await vm.reboot();
    assert.deepEqual([vm.node.addresses(), vm.node.hostname], [[ADDRESS], "cp-1"]);
  });
}

test("a network in guestinfo comes first, and the host is told so", async (t) => {
  const vm = await startVm(t, {}, { guestinfo: { metadata: metadataFor("192.0.2.66/24") } });
  assertFailure(await vm.customize(PACKAGE), /^4 101@guestinfo.metadata gives the network/);
  assert.deepEqual(vm.node.addresses(), ["192.0.2.66/24"]);
  assert.match(vm.status().warnings.join(), /the guest customization failed: guestinfo.metadata/);
});

for (const [parent, guestinfo] of [
  ["was customized", {}],
  ["had guestinfo, which the clone inherits", { metadata: metadataFor(ADDRESS) }],
]) {
  test(`a clone takes its own name and address, if its parent ${parent}`, async (t) => {
    const vm = await startVm(t, { config: baseConfig() }, { guestinfo });
    if (!guestinfo.metadata) await vm.customize(PACKAGE);
    assert.deepEqual(vm.node.addresses(), [ADDRESS]);
    await vm.reboot(CLONE);
    assert.deepEqual(await vm.customize(CLONES_PACKAGE), SUCCESS);
    assert.deepEqual([vm.node.addresses(), vm.node.hostname], [["192.0.2.22/24"], "cp-2"]);
    await vm.reboot();
    assert.deepEqual([vm.node.addresses(), vm.node.hostname], [["192.0.2.22/24"], "cp-2"]);
    assert.equal(vm.status().state, "applied");
  });
}

test("a restart of the agent loses neither the package nor the host's answer", async (t) => {
  const vm = await startVm(t, { holdMeta: true });
  assert.deepEqual(await vm.customize(PACKAGE), STARTED);
  await vm.restart();
  vm.node.loadMeta();
  await vm.clock.advance(3000);
  assert.deepEqual([deployStates(vm.host).at(-1), vm.node.addresses()], ["5 0", [ADDRESS]]);
  const count = deployStates(vm.host).length;
  await vm.restart();
  assert.deepEqual([deployStates(vm.host).length, vm.status().source], [count, "guest customization"]);
});

const DHCP = packageOf(`[NIC-CONFIG]\nNICS = NIC1\n[NIC1]\nMACADDR = ${DEFAULT_MAC}\nBOOTPROTO = dhcp\n`);

test("the NICs are asked for before a lease is waited for", async (t) => {
  const vm = await startVm(t);
  assert.deepEqual(await vm.customize(DHCP, 20_000), STARTED);
  vm.node.setNics([{ name: "eth0", mac: DEFAULT_MAC, lease: { address: "192.0.2.50/24" } }]);
  await vm.clock.advance(1000);
  assert.deepEqual(deployStates(vm.host), SUCCESS);
});

test("NICs that the host will not connect are asked for again, and are a failure if it stays so", async (t) => {
  const [slow, stuck] = [await startVm(t), await startVm(t)];
  slow.host.options.nicAnswers = ["0 Busy", "1 "];
  assert.deepEqual((await slow.customize(PACKAGE, 15_000)).slice(2), ["4 103@4000", "4 103@4000", ...SUCCESS.slice(2)]);
  stuck.host.options.nicAnswers = Array(5).fill("1 ");
  assert.match((await stuck.customize(PACKAGE, 30_000)).at(-1), /^4 101@the host has not connected the NICs/);
  assert.deepEqual(stuck.node.addresses(), [ADDRESS]);
});

test("what does not come in 90 s is a failure that names it", async (t) => {
  assertFailure(await (await startVm(t)).customize(DHCP, 91_000), /^4 101@the node lacks a DHCP lease on eth0/);
  const vm = await startVm(t, { meta: { 13: "theirs", 14: "theirs" } });
  assertFailure(await vm.customize(PACKAGE, 91_000), /^4 101@it would not outlast a reboot: the META keys/);
});

for (const setting of ["MODE=report-only", "MODE=release", "SOURCES=guestinfo"]) {
  test(`under ${setting} the NICs are connected, nothing is written, and the host hears why`, async (t) => {
    const vm = await startVm(t, { config: configWith([setting]) });
    assertFailure(await vm.customize(PACKAGE), new RegExp(`^3 7@GUEST_AGENT_${setting.split("=")[0]}`));
    assert.deepEqual([vm.node.addresses(), vm.node.agentWrites], [[], []]);
    // Under MODE=apply every node with a config has a record, which must have nothing of the package.
    if (setting.startsWith("MODE")) assert.deepEqual(vm.node.metaWrites, []);
    assert.doesNotMatch(JSON.stringify(vm.node.metaWrites), /cp-1|192\.0\.2\./);
  });
}

test("under keep-config the record holds it", async (t) => {
  const vm = await startVm(t, { config: configWith(["MODE=keep-config"]) });
  assert.deepEqual(await vm.customize(PACKAGE), SUCCESS);
  await vm.reboot();
  assert.deepEqual([vm.node.addresses(), vm.node.agentWrites], [[ADDRESS], []]);
});

test("a NIC that the user's config sets is no success", async (t) => {
  const network = "interfaces: [{interface: eth0, addresses: [192.0.2.77/24]}]";
  const vm = await startVm(t, { config: baseConfig({ network }) });
  assertFailure(await vm.customize(PACKAGE), /^4 101@the machine config has the say over the NIC for 192.0.2.20/);
  assert.deepEqual(vm.node.addresses(), ["192.0.2.77/24"]);
});

test("a bad package changes nothing, and each failure has its code", async (t) => {
  const vm = await startVm(t, RUNNING);
  await vm.customize(PACKAGE);
  const state = () => [vm.node.addresses(), vm.node.agentWrites.length, vm.node.metaWrites.length];
  const before = state();
  const long = cabinetOf({ "nics.txt": "4000", "cust.cfg": `${custCfg()}${"#\n".repeat(20_000)}` }, 0);
  for (const [bytes, pattern] of [
    [packageOf(custCfg({ address: "192.0.2.300" })), /^4 100@.*cust.cfg, line 15: NIC1.IPADDR: "192.0.2.300"/],
    [packageOf(custCfg({ mac: "00:50:56:aa:00:77" })), /^4 101@.*no NIC has the MAC address/],
    [packageOf(RAW, { metadata: "network: [" }), /^4 9@/],
    [packageOf(RAW), /^4 100@.*the file "metadata" is missing/],
    [packageAround(long.subarray(0, -10)), /^4 100@.*the cabinet is cut short/],
  ]) {
    assertFailure(await vm.customize(bytes), pattern);
    assert.deepEqual(state(), before);
    assert.match(vm.status().warnings.join(), /the guest customization failed/);
  }
  const lzx = packageAround(cabinetOf({ "cust.cfg": custCfg() }, 3));
  assert.match((await vm.customize(lzx)).join(), /^3,4 0,4 100@.*compression method 3/);
  assert.deepEqual(await vm.customize(PACKAGE), SUCCESS);
  assert.deepEqual([state(), vm.status().state], [before, "applied"]);
  assert.doesNotMatch(vm.status().warnings.join(), /failed/);
});

test("an unknown operation is logged, and is a failure unless the host gets round it", async (t) => {
  const vm = await startVm(t);
  await vm.ask("deployPkg.begin");
  assert.equal((await (await connectHgfs(vm.ask, "new"))(33)).status, 13);
  await vm.clock.advance(4000);
  assert.match(vm.lines.join(), /HGFS operation 33/);
  assert.match(deployStates(vm.host).at(-1), /^4 100@.*HGFS operation 33/);

  const since = vm.host.log.length;
  const tryingFirst = async (command) => {
    if (typeof command !== "string") await (await connectHgfs(vm.ask, "old"))(32);
    return vm.ask(command);
  };
  await sendPackage(tryingFirst, PACKAGE);
  await vm.clock.advance(5000);
  assert.deepEqual(deployStates(vm.host, since), SUCCESS);
});

test("a password and a script get a warning, and the password is never shown", async (t) => {
  const vm = await startVm(t, RUNNING);
  const more = `[PASSWORD]\n-PASS = ${PASSWORD}\n[CUSTOM-SCRIPT]\nSCRIPT-NAME = a.sh\n[MISC]\nPOST-GC-STATUS = yes\n`;
  assert.deepEqual(await vm.customize(packageOf(custCfg({ more }), { "scripts\\a.sh": "reboot" })), SUCCESS);
  assert.match(vm.status().warnings.join(), /the password is ignored.*SCRIPT-NAME: has no effect/);
  assert.ok(!vm.traces().includes(PASSWORD));
  assert.deepEqual(
    vm.host.requests("info-set guestinfo.gc.status").map((text) => text.split(" ")[2]),
    ["Started", "Successful"],
  );
});

test("the raw variant gives the network, and a Talos config in its user data is applied in maintenance mode", async (t) => {
  const raw = packageOf(RAW, { metadata: metadataFor(ADDRESS), userdata: baseConfig() });
  const vm = await startVm(t);
  assert.deepEqual(await vm.customize(raw), SUCCESS);
  assert.deepEqual(
    [vm.node.addresses(), vm.node.hostname, vm.node.config.includes(SECRET)],
    [[ADDRESS], "other", true],
  );
  assert.ok(!JSON.stringify([vm.lines, vm.status(), vm.host.requests(), [...vm.node.meta]]).includes(SECRET));

  const off = await startVm(t, {}, { settings: ["RECOVER_CONFIG=false"] });
  assert.deepEqual(await off.customize(raw), SUCCESS);
  assert.deepEqual([off.node.addresses(), off.node.config], [[ADDRESS], undefined]);
});

test("Rancher's properties give the address, from the OVF environment or as plain keys", async (t) => {
  const properties = {
    hostname: "node-7",
    "interface.0.name": "eth0",
    "interface.0.ip.0.address": "192.0.2.20",
    "interface.0.ip.0.netmask": "255.255.255.0",
    "interface.0.route.0.gateway": "192.0.2.1",
    "dns.servers": "192.0.2.53,192.0.2.54",
  };
  for (const guestinfo of [{ ovfEnv: ovfWith(properties) }, properties]) {
    const { node, status } = await startVm(t, { config: baseConfig() }, { guestinfo });
    assert.deepEqual([node.addresses(), node.hostname, status().state], [[ADDRESS], "node-7", "applied"]);
    for (const pattern of [/gateway: 192\.0\.2\.1\b/, /192\.0\.2\.54/]) assert.match(node.config, pattern);
  }
});

test("an unknown property that looks like an address is named in the status", async (t) => {
  const { status } = await startVm(t, RUNNING, { guestinfo: { ovfEnv: ovfWith({ "vami.ip0": "192.0.2.20" }) } });
  assert.match(status().warnings.join(), /vami.ip0: looks like an address/);
});
