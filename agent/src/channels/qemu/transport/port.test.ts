import assert from "node:assert/strict";
import { test } from "node:test";
import { request } from "../../../../../test/rigs/qemu-client.ts";
import { stalledNode } from "../../../../../test/rigs/qemu-context.ts";
import { ERRNO } from "../../../host/addon.ts";
import { ATTACH_LAG_MS, PARTIAL_REQUEST_MS, Port } from "./port.ts";

// The races that test/e2e/qemu-vm.test.ts cannot bring about at will.

const PING = request("guest-ping");
const PONG = '{"return": {}}\n';
const ENODEV = -19;

/** A port on a model of Linux's virtio_console driver. `signal` changes the driver's state, and raises SIGIO. */
function openPort() {
  const { dispatch, clock } = stalledNode();
  const driver = { attached: true, plugged: true, input: "", output: "", room: Infinity };
  const system = {
    read(_, into) {
      if (!driver.plugged) return ENODEV;
      if (driver.input === "") return driver.attached ? ERRNO.again : 0;
      const count = into.write(driver.input, "latin1");
      driver.input = driver.input.slice(count);
      return count;
    },
    write(_, bytes) {
      const count = driver.attached ? Math.min(bytes.length, driver.room) : 0;
      driver.room -= count;
      driver.output += bytes.toString("latin1", 0, count);
      return count || ERRNO.again;
    },
    hungUp: () => !driver.attached,
  };
  const losses = [];
  const port = new Port({ fd: 0, system, dispatch, clock, onLost: (error) => losses.push(error.message) });
  function signal(change) {
    Object.assign(driver, change);
    port.service();
  }
  return { driver, clock, signal, losses };
}

test("a request that comes ahead of its client's attach is answered", async () => {
  const { driver, clock, signal } = openPort();
  signal({ attached: false, input: PING });
  await clock.advance(ATTACH_LAG_MS - 1);
  signal({ attached: true });
  assert.equal(driver.output, PONG);
});

test("the reply to a client that has gone does not reach the next, and no timer stays", async () => {
  const { driver, clock, signal } = openPort();
  signal({ attached: false, input: request("guest-get-users") });
  await clock.advance(ATTACH_LAG_MS);
  assert.equal(clock.pendingTimers, 0);
  signal({ attached: true, input: PING });
  assert.equal(driver.output, PONG);
});

test("half a request is kept for a slow client, but not for ever", async () => {
  const { driver, clock, signal } = openPort();
  signal({ input: PING.slice(0, 9) });
  await clock.advance(PARTIAL_REQUEST_MS);
  signal({ input: `${PING.slice(9)}{"execute":` });
  await clock.advance(PARTIAL_REQUEST_MS + 1);
  signal({ input: PING });
  assert.equal(driver.output, PONG + PONG);
});

test("half a request is dropped at a sync, though the reconnection went unseen", () => {
  const { driver, signal } = openPort();
  signal({ input: '{"execute":"guest-' });
  signal({ input: request("guest-sync", { id: 3 }) });
  assert.equal(driver.output, '{"return": 3}\n');
});

test("input waits while the host does not read, and then all of it is answered", async () => {
  const { driver, clock, signal } = openPort();
  signal({ room: 10, input: PING.repeat(4000) });
  await clock.advance(10_000);
  assert.equal(driver.input.length, PING.length * 4000 - 4096);
  driver.room = Infinity;
  await clock.advance(2000);
  assert.equal(driver.output, PONG.repeat(4000));
  assert.equal(clock.pendingTimers, 0);
});

test("an unplug is told once", () => {
  const { signal, losses } = openPort();
  signal({ plugged: false });
  signal({});
  assert.deepEqual(losses, ["cannot read the port: ENODEV"]);
});
