import assert from "node:assert/strict";
import { test } from "node:test";
import { MACS, nic } from "../../../test/rigs/planning.ts";
import { DEFAULT_SETTINGS } from "../model/settings.ts";
import { buildReport } from "./build-report.ts";

const virtual = (name, index, kind, fields) => ({ name, index, type: "ether", kind, altNames: [], ...fields });
const LINKS = [
  { name: "lo", index: 1, type: "loopback", kind: "", altNames: [] },
  nic(0),
  nic(1),
  virtual("cni0", 10, "bridge", { mac: "02:00:00:00:00:10" }),
  virtual("veth1", 11, "veth", { masterIndex: 10 }),
  virtual("cilium_host", 12, "veth"),
  virtual("siderolink", 13, "wireguard", { type: "none" }),
  virtual("kubespan", 14, "wireguard", { type: "none" }),
];

/** Each address is `LINK CIDR [LAYER] [FLAG...]`. One without a layer has no spec: Talos did not ask for it. */
function report(lines, { settings, known, ...parts } = {}) {
  const rows = lines.map((line) => line.split(" "));
  const isLayer = (word) => ["configuration", "platform", "operator"].includes(word);
  const snapshot = {
    talosVersion: "v1.12.6",
    links: LINKS,
    addresses: rows.map(([link, address, ...rest]) => {
      const flags = rest.filter((word) => !isLayer(word));
      return { link, address, scope: link === "lo" ? "host" : "global", flags: flags.length ? flags : ["permanent"] };
    }),
    addressSpecs: rows.filter((row) => isLayer(row[2])).map(([link, address, layer]) => ({ link, address, layer })),
    routes: [],
    operators: [],
    nameservers: [],
    searchDomains: [],
    ...parts,
  };
  const built = buildReport(snapshot, { ...DEFAULT_SETTINGS, ...settings }, { metadata: [], vips: [], ...known });
  return { ...built, ips: built.addresses.map(({ ip }) => ip) };
}

const route = (to, link, metric = 1024, fields = {}) => ({ to, link, metric, table: "main", ...fields });
const [DHCP4, DHCP6] = ["dhcp4", "dhcp6"].map((kind) => ({ kind, link: "eth0" }));
const OWN = "eth0 192.0.2.21/24 configuration";

test("orders metadata, other static, DHCP and SLAAC addresses, IPv4 first", () => {
  const lines = [
    "eth0 2001:db8::a/64 mngmtmpaddr",
    "eth0 2001:db8::b/128 operator",
    "eth0 2001:db8::c/64 configuration",
    "eth0 192.0.2.1/24 operator",
    "eth0 192.0.2.2/32 platform",
    "eth1 192.0.2.3/24 configuration",
  ];
  const given = { operators: [DHCP4, DHCP6], known: { metadata: ["192.0.2.3"] } };
  const built = report(lines, given);
  assert.deepEqual(built.ips, ["192.0.2.3", "192.0.2.2", "192.0.2.1", "2001:db8::c", "2001:db8::b", "2001:db8::a"]);
  assert.deepEqual(
    built.nics.map(({ mac }) => mac),
    [MACS[1], MACS[0]],
  );
  assert.deepEqual(report(lines.toReversed(), given), built);
});

test("among leases, the one with the best default route is first", () => {
  const routes = [route("0.0.0.0/0", "eth0", 10), route("0.0.0.0/0", "eth1", 1)];
  const lines = ["eth0 192.0.2.7/24 operator", "eth1 198.51.100.7/24 operator"];
  assert.deepEqual(report(lines, { routes }).ips, ["198.51.100.7", "192.0.2.7"]);
});

test("leaves out loopback, CNI, SideroLink, KubeSpan, link-local and unsettled addresses", () => {
  const built = report([
    OWN,
    "lo 127.0.0.1/8 configuration",
    "cni0 10.244.0.1/24",
    "cilium_host 10.244.0.9/32",
    "siderolink fdae:41e4:649b:9303::1/64 configuration",
    "kubespan fd7f::2/64 configuration",
    "eth0 169.254.7.7/16 configuration",
    "eth0 fe80::1/64",
    "eth0 2001:db8::1/64 configuration tentative",
    "eth0 2001:db8::2/64 configuration dadfailed",
  ]);
  assert.deepEqual([built.ips, built.vips, built.nics.length], [["192.0.2.21"], [], 2]);
});

for (const [name, own, vip, operators] of [
  ["Talos's VIP", OWN, "eth0 192.0.2.10/32 operator", [{ kind: "vip", link: "eth0", vip: "192.0.2.10" }]],
  ["kube-vip's /32", OWN, "eth0 192.0.2.10/32", []],
  ["kube-vip's address with the subnet's mask", OWN, "eth0 192.0.2.10/24", []],
  ["kube-vip's IPv6 /64", "eth0 2001:db8::21/64 mngmtmpaddr", "eth0 2001:db8::10/64", []],
  ["kube-vip's /128 beside a DHCPv6 /128", "eth0 2001:db8::21/128 operator", "eth0 2001:db8::10/128", [DHCP6]],
  [
    "Talos's /128 beside a static /128",
    "eth0 2001:db8::21/128 configuration",
    "eth0 2001:db8::10/128 operator",
    [{ kind: "vip", link: "eth0", vip: "2001:db8::10" }],
  ],
]) {
  test(`${name} is held but not reported, or last with REPORT_VIP`, () => {
    const [ownIp, vipIp] = [own, vip].map((line) => line.split(/[ /]/)[1]);
    const routes = vip.includes("/128") ? [route(`${vipIp}/128`, "eth0")] : [];
    const built = report([vip, own], { operators, routes });
    assert.deepEqual([built.ips, built.vips, built.routes], [[ownIp], [vipIp], []]);
    assert.deepEqual(report([vip, own], { operators, settings: { reportVip: true } }).ips, [ownIp, vipIp]);
    assert.deepEqual(report([own], { operators }).vips, []);
  });
}

test("a VIP is not taken for a lease while the Snapshot lacks its operator", () => {
  const operators = [DHCP4, DHCP6];
  const addressSpecs = [{ link: "eth0", address: "192.0.2.10/32", layer: "operator", announced: true }];
  for (const [vip, given] of [
    ["192.0.2.10/32", {}],
    ["192.0.2.10/32", { operators, addressSpecs }],
    ["2001:db8::10/128", { operators: [DHCP4] }],
    ["2001:db8::10/128", { operators, known: { vips: ["2001:db8::10"] } }],
  ]) {
    const built = report([`eth0 ${vip} operator`], given);
    assert.deepEqual([built.ips, built.vips], [[], [vip.split("/")[0]]]);
  }
  assert.deepEqual(report(["eth0 192.0.2.10/32 operator"], { operators }).ips, ["192.0.2.10"]);
});

test("folds bond, VLAN and bridge addresses into the NIC whose MAC the bond has", () => {
  const links = [
    nic(0, { mac: MACS[1], masterIndex: 5 }),
    nic(1, { masterIndex: 5 }),
    virtual("bond0", 5, "bond", { mac: MACS[1] }),
    virtual("bond0.7", 6, "vlan", { mac: MACS[1], parentIndex: 5, masterIndex: 7 }),
    virtual("br0", 7, "bridge", { mac: MACS[1] }),
  ];
  const lines = ["bond0 192.0.2.21/24 configuration", "br0 198.51.100.21/24 configuration"];
  const built = report(lines, { links, routes: [route("0.0.0.0/0", "br0", 5, { via: "198.51.100.1" })] });
  assert.deepEqual(
    built.nics.map(({ mac, addresses }) => [mac, addresses.map(({ ip }) => ip)]),
    [
      [MACS[1], ["198.51.100.21", "192.0.2.21"]],
      [MACS[0], []],
    ],
  );
  assert.deepEqual(built.routes, [{ to: "0.0.0.0/0", via: "198.51.100.1", nic: "eth1", metric: 5 }]);
});

test("reports the main table's routes on NICs, default routes first", () => {
  const routes = [
    route("192.0.2.0/24", "eth0"),
    route("::/0", "eth0"),
    route("0.0.0.0/0", "eth0"),
    route("0.0.0.0/0", "eth1", 1, { table: "100" }),
    route("10.244.0.0/24", "cni0"),
    route("fe80::/64", "eth0"),
    route("ff00::/8", "eth0"),
  ];
  assert.deepEqual(
    report([OWN], { routes }).routes.map(({ to }) => to),
    ["0.0.0.0/0", "::/0", "192.0.2.0/24"],
  );
});

for (const [settings, expected] of [
  [{ exclude: ["eth1"] }, ["192.0.2.21"]],
  [{ exclude: ["192.0.2.0/25"] }, ["198.51.100.21"]],
  [{ include: ["kube*"] }, ["192.0.2.21", "198.51.100.21", "fd7f::2"]],
  [{ include: ["fd00::/8"], exclude: ["eth[01]"] }, ["fd7f::2"]],
  [{ include: ["kubespan"], exclude: ["kubespan"] }, ["192.0.2.21", "198.51.100.21"]],
]) {
  test(`${JSON.stringify(settings)} reports ${expected}`, () => {
    const lines = [OWN, "eth1 198.51.100.21/24 configuration", "kubespan fd7f::2/64"];
    assert.deepEqual(report(lines, { settings }).ips, expected);
  });
}
