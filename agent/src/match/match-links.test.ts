import assert from "node:assert/strict";
import { test } from "node:test";
import { interpret, meaningOf, refusalOf, routesOf } from "../../../test/rigs/metadata.ts";
import { accepted, MACS, NICS, nic } from "../../../test/rigs/planning.ts";

const ADDRESS = "addresses: [192.0.2.10/24]";
const OTHER_ADDRESS = "addresses: [198.51.100.10/24]";
const ABSENT_MAC = "match: {macaddress: '52:54:00:00:00:09'}";
const ethernets = (...entries) => `ethernets:\n${entries.map((entry) => `  ${entry}\n`).join("")}`;
const named = (...names) => names.map((name, index) => nic(index, { name }));

const MIXED = [
  nic(0, { name: "ens192", driver: "vmxnet3", altNames: ["enp11s0"] }),
  nic(1, { name: "ens224", driver: "e1000e", altNames: ["enp19s0"] }),
  nic(2, { name: "eth2", driver: "vmxnet3", altNames: ["enp27s0"] }),
];

for (const [entry, names] of [
  [`ens192: {match: {macaddress: "${MACS[1].toUpperCase()}"}, set-name: eth2}`, ["ens224"]],
  ["ens224: {}", ["ens224"]],
  ["enp27s0: {}", ["eth2"]],
  ["x: {match: {name: 'en*'}}", ["ens192", "ens224"]],
  ["x: {match: {name: 'ens[12]?4'}}", ["ens224"]],
  ["x: {match: {driver: 'vmx*'}}", ["ens192", "eth2"]],
  ["x: {match: {driver: [igb, e1000e]}}", ["ens224"]],
  ["x: {match: {driver: vmxnet3, name: 'ens*'}}", ["ens192"]],
  ["x: {match: {}}", ["ens192", "ens224", "eth2"]],
]) {
  test(`${entry} selects ${names}`, () =>
    assert.deepEqual(Object.keys(meaningOf(ethernets(entry), MIXED).links), names));
}

test("a name of the other naming scheme is carried over when that leaves no choice", () => {
  const two = meaningOf(ethernets("eth1: {dhcp4: true}", `eth0: {${ADDRESS}}`), named("enp1s0", "enp2s0"));
  assert.deepEqual([two.links.enp1s0.addresses, two.links.enp2s0.dhcp4], [["192.0.2.10/24"], true]);
  assert.match(two.warnings.join(), /no NIC is named eth0, so enp1s0 is used/);
  assert.deepEqual(Object.keys(meaningOf(ethernets("ens192: {}"), named("eth0")).links), ["eth0"]);
});

for (const [what, text, nics, message] of [
  [
    "a MAC, though the id is a NIC's name",
    ethernets(`eth0: {${ABSENT_MAC}}`),
    NICS,
    /00:00:09; the machine has eth0 \(00:50/,
  ],
  ["eth0 among two other names", ethernets("eth0: {}"), named("enp1s0", "enp2s0"), /no NIC has the name eth0/],
  ["the second of two", ethernets("eth0: {}", "eth1: {}"), named("enp1s0"), /no NIC has the name eth0/],
  ["a bond's member", "bonds: {b: {interfaces: [eth0, eth7]}}", NICS, /no NIC has the name eth7/],
  ["a glob, while there is no NIC", ethernets("x: {match: {name: 'e*'}}"), [], /the machine has none yet/],
  ["the only NIC, though it is optional", ethernets(`x: {${ABSENT_MAC}, optional: true}`), NICS, /no NIC has the MAC/],
]) {
  test(`it waits for ${what}`, () => {
    assert.match(refusalOf(text, nics), message);
    assert.equal(interpret(text, nics).refusal.awaitsLink, true);
  });
}

test("an optional NIC with its VLAN, and a glob that fits nothing, are skipped", () => {
  const entries = ethernets("eth0: {}", `x: {${ABSENT_MAC}, optional: true}`, "y: {match: {name: 'wl*'}, dhcp4: true}");
  const { links, warnings } = meaningOf(`${entries}vlans: {v: {id: 1, link: x}}`, NICS);
  assert.deepEqual(Object.keys(links), ["eth0"]);
  assert.equal(warnings.filter((warning) => warning.includes("skipped for now")).length, 3);
});

test("a catch-all yields to a NIC's own entry", () => {
  const { links } = meaningOf(ethernets("all: {match: {name: 'eth*'}, dhcp4: true}", `eth1: {${ADDRESS}}`), NICS);
  assert.deepEqual([links.eth0.dhcp4, links.eth1.dhcp4, links.eth1.addresses], [true, false, ["192.0.2.10/24"]]);
});

for (const [text, message] of [
  [ethernets(`x: {match: {name: 'eth*'}, ${ADDRESS}}`), /line 2: .*more than one NIC: eth0, eth1, eth2/],
  [ethernets("eth0: {}", `x: {match: {macaddress: "${MACS[0]}"}}`), /line 3: .*both eth0 and x select the NIC eth0/],
  [ethernets("x: {match: {name: 'e*'}, dhcp4: y}", "y: {match: {driver: 'v*'}}"), /both x and y select/],
  [`${ethernets("x: {match: {}}")}vlans: {v: {id: 1, link: x}}`, /a VLAN needs one parent/],
  ["bridges: {eth1: {interfaces: [eth0]}}", /the name eth1 already belongs to another link/],
]) {
  test(`no NIC that comes later mends ${message}`, () => {
    assert.match(refusalOf(text, NICS), message);
    assert.equal(interpret(text, NICS).refusal.awaitsLink, undefined);
  });
}

for (const [settings, onLink] of [
  [`${ADDRESS}, gateway4: 192.0.2.1`, undefined],
  [`${ADDRESS}, gateway4: 203.0.113.1`, ["203.0.113.1"]],
  [`${ADDRESS}, gateway4: 169.254.255.254`, ["169.254.255.254"]],
  ["addresses: ['2001:db8::a/64'], gateway6: '2001:db8:9::1'", ["2001:db8:9::1"]],
  ["addresses: ['2001:db8::a/64'], gateway6: 'fe80::1'", undefined],
  ["dhcp4: true, routes: [{to: 10.0.0.0/8, via: 203.0.113.1}]", undefined],
]) {
  test(`{${settings}} needs ${onLink ? "a" : "no"} link route`, () => {
    const { routes, onLinkGateways } = meaningOf(ethernets(`eth0: {${settings}}`), NICS).links.eth0;
    assert.deepEqual([routes.length, onLinkGateways], [1, onLink]);
  });
}

test("CAPMOX's gateway for none is skipped beside another default route, unless it is on-link", () => {
  const second = (more) => `eth1: {${OTHER_ADDRESS}, routes: [{to: 0.0.0.0/0, via: 169.254.255.254${more}}]}`;
  for (const first of [`eth0: {${ADDRESS}, gateway4: 192.0.2.1}`, "eth0: {dhcp4: true}"]) {
    const { links, warnings } = meaningOf(ethernets(first, second("")), NICS);
    assert.deepEqual(links.eth1.routes, []);
    assert.match(warnings.join(), /line 3: .*taken to mean none, as eth0 has a default route/);
    const kept = meaningOf(ethernets(first, second(", on-link: true")), NICS).links.eth1;
    assert.deepEqual(routesOf(kept), ["0.0.0.0/0 via 169.254.255.254"]);
  }
});

test("a route that CAPV repeats on every NIC is set on the one that reaches its gateway", () => {
  const routes = "routes: [{to: 10.0.0.0/8, via: 198.51.100.1}]";
  for (const second of [OTHER_ADDRESS, "dhcp4: true"]) {
    const text = ethernets(`eth0: {${ADDRESS}, ${routes}}`, `eth1: {${second}, ${routes}}`);
    const { links } = accepted(interpret(text, NICS)).network;
    assert.deepEqual([links[0].routes.length, links[1].routes.length], [0, 1]);
    assert.deepEqual(routesOf(meaningOf(text, NICS).links.eth0), ["10.0.0.0/8 via 198.51.100.1 setElsewhere true"]);
  }
});

test("a route that is stated twice is set once", () => {
  const text = ethernets(`eth0: {${ADDRESS}, gateway4: 192.0.2.1, routes: [{to: default, via: 192.0.2.1}]}`);
  assert.deepEqual(routesOf(meaningOf(text, NICS).links.eth0), ["0.0.0.0/0 via 192.0.2.1"]);
});

test("a gateway in 169.254.0.0/16 stays if only IPv6 has another default route", () => {
  const text = ethernets(
    `eth0: {${ADDRESS}, gateway4: 169.254.0.1}`,
    "eth1: {addresses: ['fd00::5/64'], gateway6: 'fd00::1'}",
  );
  assert.deepEqual(meaningOf(text, NICS).links.eth0.onLinkGateways, ["169.254.0.1"]);
});

const PREDICTABLE = "eno1 end0 ens3f1 enp0s31f6 enP2p1s0 enX0 enb1 enc600 encf5f0 env2 eni1np1 enahisic2i0 em1 p2p1";
for (const name of PREDICTABLE.split(" ")) {
  test(`${name} is the only NIC, unless that is named after another slot`, () => {
    for (const actual of ["eth0", "enx005056aa0001"])
      assert.deepEqual(Object.keys(meaningOf(ethernets(`${name}: {}`), named(actual)).links), [actual]);
    for (const nics of [named("ens224"), named("eth0", "eth1")])
      assert.match(refusalOf(ethernets(`${name}: {}`), nics), /no NIC has the name/);
  });
}

test("a name made of a MAC stands for that MAC alone", () => {
  assert.deepEqual(Object.keys(meaningOf(ethernets("enx005056aa0002: {}"), NICS).links), ["eth1"]);
  assert.match(refusalOf(ethernets("enx005056aa0002: {}"), named("eth0")), /no NIC has the name/);
});

for (const [text, isLost] of [
  [`bonds: {b: {interfaces: [eth0, eth1], macaddress: "${MACS[1]}"}}`, false],
  [`bonds: {b: {interfaces: [eth0, eth1], macaddress: "${MACS[2]}"}}`, true],
  [`bridges: {b: {interfaces: [eth1, eth0], macaddress: "${MACS[0]}"}}`, false],
  [`bridges: {b: {interfaces: [eth1, eth0], macaddress: "${MACS[1]}"}}`, true],
  [`bonds: {b: {interfaces: [eth0, eth1]}}\nvlans: {v: {id: 1, link: b, macaddress: "${MACS[1]}"}}`, false],
  [`vlans: {v: {id: 1, link: eth0, macaddress: "${MACS[1]}"}}`, true],
]) {
  test(`the MAC ${isLost ? "gets a warning" : "holds"} in ${JSON.stringify(text)}`, () =>
    assert.equal(/has no effect/.test(meaningOf(text, NICS).warnings.join()), isLost));
}
