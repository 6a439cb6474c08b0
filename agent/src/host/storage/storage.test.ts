import assert from "node:assert/strict";
import { test } from "node:test";
import { VirtualClock } from "../../../../test/fakes/virtual-clock.ts";
import { Cell } from "../../runtime/cell.ts";
import { openStorage, THAW_AFTER_MS } from "./storage.ts";

// The order of operations, on volumes that only take notes. test/e2e/qemu-vm.test.ts has the real ones.

function open(freeze = "var") {
  const clock = new VirtualClock();
  const view = new Cell({ stage: "running", settings: { freeze } });
  const calls = [];
  const volumes = {
    isFrozen: false,
    list: () => ["/var", "/var/mnt/data"].map((path) => ({ path, sizeBytes: 9 * 2 ** 30 })),
    flush: async ({ path }) => void calls.push(`flush ${path}`),
    async freeze({ path }) {
      await new Promise((resolve) => clock.after(1000, resolve));
      calls.push(`freeze ${path}`);
      volumes.isFrozen = true;
    },
    isMarkedFrozen: () => volumes.isFrozen,
    thaw() {
      const was = volumes.isFrozen;
      volumes.isFrozen = false;
      return Number(was);
    },
    trim: async ({ path }) => calls.push(`trim ${path}`),
  };
  const stop = new AbortController();
  const log = { info() {}, warn() {}, error() {} };
  const storage = openStorage({ view, clock, log, volumes }, stop.signal);
  return { storage, volumes, calls, clock, stop, setStage: (stage) => view.set({ ...view.current, stage }) };
}

test("FREEZE=sync flushes each volume, and freezes none", async () => {
  const { storage, calls } = open("sync");
  assert.equal(await storage.freeze(), 0);
  assert.deepEqual(calls, ["flush /var", "flush /var/mnt/data"]);
});

test("a volume that cannot be flushed does not fail the freeze", async () => {
  const { storage, volumes, clock } = open();
  volumes.flush = () => Promise.reject(new Error("EIO"));
  assert.equal(await clock.run(storage.freeze()), 1);
});

test("a thaw waits for the freeze before it", async () => {
  const { storage, clock } = open();
  assert.deepEqual(await clock.run(Promise.all([storage.freeze(), storage.thaw()])), [1, 1]);
  assert.equal(clock.pendingTimers, 0);
});

test("a second freeze is refused, and does not put off the timer", async () => {
  const { storage, volumes, clock } = open();
  await clock.run(storage.freeze());
  await clock.advance(THAW_AFTER_MS - 1);
  await assert.rejects(storage.freeze(), /are frozen/);
  await clock.advance(1);
  assert.equal(volumes.isFrozen, false);
});

test("a thaw that fails is tried again", async () => {
  const { storage, volumes, clock } = open();
  await clock.run(storage.freeze());
  const { thaw } = volumes;
  volumes.thaw = () => assert.fail("EMFILE");
  await assert.rejects(storage.thaw(), /EMFILE/);
  await clock.advance(5000);
  assert.equal(storage.frozen.current, true);
  volumes.thaw = thaw;
  await clock.advance(2000);
  assert.equal(volumes.isFrozen, false);
});

for (const stage of ["rebooting", "shutting down", "resetting", "upgrading"]) {
  test(`once Talos is ${stage}, a freeze under way is undone, and no other starts`, async () => {
    const { storage, volumes, calls, clock, setStage } = open();
    storage.freeze();
    await clock.advance(500);
    setStage(stage);
    await clock.advance(500);
    assert.deepEqual([calls.at(-1), volumes.isFrozen], ["freeze /var", false]);
    await assert.rejects(storage.freeze(), new RegExp(`Talos is ${stage}`));
  });
}

test("a stop waits for a freeze under way, and undoes it", async () => {
  const { storage, volumes, calls, clock, stop } = open();
  storage.freeze();
  await clock.advance(500);
  stop.abort();
  await clock.run(storage.closed);
  assert.deepEqual([calls.at(-1), volumes.isFrozen, clock.pendingTimers], ["freeze /var", false, 0]);
});

test("a trim lets go of its volume when Talos goes down", async () => {
  const { storage, calls, setStage } = open();
  const trimmed = storage.trim(0);
  await Promise.resolve();
  setStage("rebooting");
  assert.equal((await trimmed)[0].error, "cannot trim: Talos is rebooting");
  assert.deepEqual(calls, ["trim /var"]);
});

test("FREEZE=var takes the partitions of etcd and the kubelet too, and no user volume", async () => {
  const { storage, volumes, calls, clock } = open();
  volumes.list = () => ["/var", "/var/lib/kubelet", "/var/lib/etcd", "/var/mnt/data"].map((path) => ({ path }));
  assert.equal(await clock.run(storage.freeze()), 3);
  assert.deepEqual(calls.slice(4), ["freeze /var/lib/etcd", "freeze /var/lib/kubelet", "freeze /var"]);
});

test("when one volume cannot be frozen, those before it are thawed", async () => {
  const { storage, volumes, clock } = open();
  const { freeze } = volumes;
  volumes.list = () => ["/var", "/var/lib/etcd"].map((path) => ({ path }));
  volumes.freeze = (volume) => (volume.path === "/var" ? Promise.reject(new Error("busy")) : freeze(volume));
  await assert.rejects(clock.run(storage.freeze()), /busy/);
  assert.deepEqual([volumes.isFrozen, storage.frozen.current], [false, false]);
});
