import assert from "node:assert/strict";
import { test } from "node:test";
import { VirtualClock } from "../../../../test/fakes/virtual-clock.ts";
import { RouteWait } from "./route-wait.ts";

const STATIC = { ip: "192.0.2.21", family: 4, origin: "metadata" };
const LEASE = { ip: "198.51.100.7", family: 4, origin: "dhcp" };
const V6 = { ip: "2001:db8::21", family: 6, origin: "metadata" };

function start(t, first = []) {
  const clock = new VirtualClock();
  const timeouts = [];
  const wait = new RouteWait(clock, () => timeouts.push(clock.now()), t.signal);
  const shown = (addresses, routes, gateways = [4, 6]) => {
    const report = wait.filter({ addresses, nics: [{ addresses }], routes: routes.map((to) => ({ to })) }, gateways);
    assert.deepEqual(report.nics[0].addresses, report.addresses);
    return report.addresses;
  };
  assert.deepEqual(shown(first, []), first);
  return { clock, timeouts, shown };
}

test("a new address waits for the default route of its own family", (t) => {
  const { shown } = start(t);
  assert.deepEqual(shown([STATIC, V6], ["192.0.2.0/24"]), []);
  assert.deepEqual(shown([STATIC, V6], ["::/0"]), [V6]);
  assert.deepEqual(shown([STATIC, V6], ["::/0", "0.0.0.0/0"]), [STATIC, V6]);
});

test("it waits 2 s at most", async (t) => {
  const { shown, clock, timeouts } = start(t);
  const from = clock.now();
  assert.deepEqual(shown([LEASE], [], []), []);
  await clock.advance(1500);
  assert.deepEqual(shown([LEASE], [], []), []);
  await clock.advance(500);
  assert.deepEqual([timeouts, shown([LEASE], [], [])], [[from + 2000], [LEASE]]);
});

test("a static address with no gateway to come does not wait", (t) => {
  assert.deepEqual(start(t).shown([STATIC], [], [6]), [STATIC]);
});

test("an address that the host has is not taken back when its route goes", (t) => {
  const { shown } = start(t, [V6]);
  shown([STATIC, V6], ["0.0.0.0/0"]);
  assert.deepEqual(shown([STATIC, V6], []), [STATIC, V6]);
});
