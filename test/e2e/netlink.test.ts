import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { DEFAULT_MAC } from "../fakes/machined/options.ts";
import { WITHOUT_NET_ADMIN } from "../rigs/agent.ts";
import { privateNetwork } from "../rigs/private-network.ts";
import { succeed } from "../rigs/scratch.ts";

// The agent's netlink messages against this kernel and iproute2, in private namespaces. VLANs need a module that the
// kernel may lack, so netlink-vm.test.ts has them.

const PROGRAM = join(import.meta.dirname, "../rigs/netlink-calls.ts");
const ETH0 = { link: "eth0", base: { name: "eth0", mac: DEFAULT_MAC } };
const address = (address) => ({ ...ETH0, kind: "address", address });
const route = (to, via?, more = {}) => ({ ...ETH0, kind: "route", to, via, metric: 1024, ...more });

async function start(t, ...commands) {
  const { enter, ip } = await privateNetwork(t, DEFAULT_MAC);
  // With no check for duplicates and no link-local address, the tables do not change by themselves.
  ip("link set eth0 addrgenmode none arp off", ...commands);
  const run = (...words) => succeed([...enter, ...words]);
  const call = (action, items, wrapper = []) =>
    JSON.parse(run(...wrapper, process.execPath, PROGRAM, JSON.stringify(items.map((item) => [action, item]))));
  return {
    run,
    add: (items, wrapper?) => call("add", items, wrapper),
    remove: (items, wrapper?) => call("remove", items, wrapper),
    tables() {
      const shown = ip("address show eth0", "route show table all type unicast");
      // The kernel takes a moment to note a carrier.
      return shown.replace(/state \w+|NO-CARRIER,| linkdown| tentative/g, "");
    },
  };
}

const UP = [
  "link set eth0 up",
  "address add 192.0.2.21/24 broadcast + dev eth0",
  "address add 2001:db8::21/64 dev eth0",
];

/** Each item, and the command that gives it the form that Talos does. */
const FORMS = [
  [{ ...ETH0, kind: "mtu", mtu: 9000 }, "link set eth0 up mtu 9000"],
  [address("192.0.2.21/24"), "address add 192.0.2.21/24 broadcast 192.0.2.255 dev eth0"],
  [address("198.51.100.9/30"), "address add 198.51.100.9/30 broadcast 198.51.100.11 dev eth0"],
  [address("198.51.100.20/31"), "address add 198.51.100.20/31 dev eth0"],
  [address("203.0.113.7/32"), "address add 203.0.113.7/32 dev eth0"],
  [address("2001:db8::21/64"), "address add 2001:db8::21/64 dev eth0"],
  ...[
    [route("203.0.113.1/32"), "203.0.113.1 scope link metric 1024"],
    [route("0.0.0.0/0", "203.0.113.1"), "default via 203.0.113.1 metric 1024"],
    [route("0.0.0.0/0", undefined, { metric: 2 ** 32 - 1 }), "default scope global metric 4294967295"],
    [route("10.0.0.0/8", "192.0.2.1", { metric: 0 }), "10.0.0.0/8 via 192.0.2.1"],
    [
      route("172.16.0.0/12", "192.0.2.1", { from: "192.0.2.21", mtu: 1300 }),
      "172.16.0.0/12 via 192.0.2.1 src 192.0.2.21 mtu 1300 metric 1024",
    ],
    [route("172.32.0.0/16", "2001:db8::1"), "172.32.0.0/16 via inet6 2001:db8::1 metric 1024"],
    [route("::/0", "fe80::1", { metric: 2048 }), "::/0 via fe80::1 metric 2048"],
    [route("2001:db8:1::1/128"), "2001:db8:1::1/128 metric 1024"],
    [route("2001:db8:2::/48", "2001:db8:1::1", { metric: 0 }), "2001:db8:2::/48 via 2001:db8:1::1"],
  ].map(([item, words]) => [item, `route add ${words} dev eth0 proto static`]),
];

test("each item is what iproute2 makes of Talos's form, is found the second time, and goes again", async (t) => {
  const items = FORMS.map(([item]) => item);
  const [ours, theirs] = [await start(t), await start(t, ...FORMS.map(([, command]) => command))];
  assert.deepEqual(ours.add([...items, ...items]), [...items.map(() => true), ...items.map(() => false)]);
  assert.equal(ours.tables(), theirs.tables());

  const twice = [...items.toReversed(), ...items];
  assert.deepEqual(ours.remove(twice), Array(twice.length).fill(null));
  assert.equal(ours.tables(), (await start(t, "link set eth0 up mtu 9000")).tables());
});

test("a route whose metric is taken is neither replaced, nor counted as ours, nor removed", async (t) => {
  const { add, remove, tables } = await start(
    t,
    ...UP,
    "route add default via 192.0.2.254 metric 1024 proto static",
    "route add ::/0 via 2001:db8::fe metric 1024 proto static",
    "route add 10.0.0.0/8 via 192.0.2.1 dev wire onlink metric 1024 proto static",
  );
  const before = tables();
  const items = [
    route("0.0.0.0/0", "192.0.2.1"),
    route("0.0.0.0/0"),
    route("::/0", "2001:db8::1"),
    route("::/0"),
    route("10.0.0.0/8", "192.0.2.1"),
  ];
  for (const result of add(items))
    assert.match(result, /^cannot add the route .*: another route there has metric 1024$/);
  remove([...items, route("0.0.0.0/0", "192.0.2.254", { metric: 0 })]);
  assert.equal(tables(), before);
});

test("a route is found among thousands", async (t) => {
  const many = Array.from(
    { length: 3000 },
    (_, n) => `route add 10.${n >> 8}.${n & 255}.0/24 via 192.0.2.1 metric 1024`,
  );
  const { add } = await start(t, ...UP, ...many);
  assert.deepEqual(add([route("10.11.183.0/24", "192.0.2.1")]), [false]);
});

test("a subnet's first address goes without the later ones and the routes", async (t) => {
  const others = ["address add 192.0.2.99/24 dev eth0", "route add default via 192.0.2.1"];
  const { run, remove, tables } = await start(t, ...UP, ...others);
  const setting = "/proc/sys/net/ipv4/conf/eth0/promote_secondaries";
  run("sh", "-c", `echo 0 | tee ${setting} ${setting.replace("eth0", "all")}`);
  remove([address("192.0.2.21/24")]);
  assert.equal(tables(), (await start(t, UP[0], UP[2], ...others)).tables());
  assert.equal(run("cat", setting), "0");
});

test("an address with another prefix length is not ours", async (t) => {
  const { add, remove, tables } = await start(t, ...UP);
  const before = tables();
  assert.match(add([address("2001:db8::21/48")])[0], /2001:db8::21\/48 to eth0: it exists in another form/);
  remove([address("2001:db8::21/48"), address("192.0.2.21/25")]);
  assert.equal(tables(), before);
});

test("a link that is not the one that Talos reported is not touched", async (t) => {
  const { add, remove, tables } = await start(t, UP[1]);
  const before = tables();
  const items = [
    { base: { name: "eth0", mac: "00:50:56:aa:00:02" } },
    { link: "eth7", base: { name: "eth7", mac: DEFAULT_MAC } },
    { link: "eth0.5", vlanId: 5 },
    { link: "wire", vlanId: 5, kind: "vlan" },
  ].map((place) => ({ ...address("192.0.2.21/24"), ...place }));
  assert.deepEqual(add(items), [
    `the kernel's link eth0 has another MAC: ${DEFAULT_MAC}, where Talos reported 00:50:56:aa:00:02`,
    "the kernel has no link eth7",
    "the kernel has no link eth0.5",
    "the kernel's link wire is not VLAN 5 of eth0",
  ]);
  assert.deepEqual(remove(items), [null, null, null, null]);
  assert.equal(tables(), before);
});

test("a refusal names its cause", async (t) => {
  const { add } = await start(t, ...UP);
  assert.deepEqual(add([route("0.0.0.0/0", "203.0.113.1"), { ...ETH0, kind: "mtu", mtu: 70_000 }]), [
    "cannot add the route to 0.0.0.0/0 via 203.0.113.1 on eth0: the gateway cannot be reached (ENETUNREACH)",
    "cannot set the MTU of eth0 to 70000: the kernel does not accept it (EINVAL)",
  ]);
});

test("as the other tests start it, the agent has no right to change a network", async (t) => {
  const { add, remove, tables } = await start(t, ...UP);
  const before = tables();
  const denied = ["no right to use netlink: the agent lacks CAP_NET_ADMIN"];
  assert.deepEqual(add([address("192.0.2.22/24")], WITHOUT_NET_ADMIN), denied);
  assert.deepEqual(remove([address("192.0.2.21/24")], WITHOUT_NET_ADMIN), denied);
  assert.equal(tables(), before);
});
