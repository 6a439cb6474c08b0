import assert from "node:assert/strict";
import { test } from "node:test";
import { startChannel } from "../../../../test/fakes/vmware/channel.ts";
import { AgentError } from "../../model/error.ts";

const events = ({ host }) =>
  host.requests("vmbackup.eventSet ").flatMap((text) => (text.includes("keepAlive") ? [] : [text.slice(18).trim()]));

async function frozen(t) {
  const channel = await startChannel(t);
  assert.equal(await channel.ask("vmbackup.start 1"), "OK ");
  assert.deepEqual(channel.calls, ["freeze"]);
  return channel;
}

for (const [cause, act] of [
  ["The host did not finish the snapshot.", ({ clock }) => clock.advance(15 * 60_000)],
  ["The freeze timed out.", ({ storage }) => storage.frozen.set(false)],
  ["The channel to the host was lost.", ({ host }) => host.forget()],
  ["The host reset the channel.", ({ ask }) => ask("reset")],
  ["The guest is shutting down.", ({ ask }) => ask("OS_Halt")],
  ["The agent left the channel.", ({ change }) => change({ officialAgents: { vmware: true } })],
]) {
  test(`the storage is thawed and the host is told: ${cause}`, async (t) => {
    const channel = await frozen(t);
    await act(channel);
    await channel.clock.advance(11_000);
    assert.deepEqual(
      channel.calls.filter((call) => call !== "shutdown"),
      ["freeze", "thaw"],
    );
    assert.deepEqual(events(channel), ["reset 0", "prov.snapshotCommit 0", `req.error 3 ${cause}`, "req.done 0"]);
  });
}

test("a stopping agent thaws, and leaves no timer", async (t) => {
  const { stop, calls, clock } = await frozen(t);
  await stop();
  assert.deepEqual([calls, clock.pendingTimers], [["freeze", "thaw"], 0]);
});

test("a snapshot that costs the channel still succeeds", async (t) => {
  const channel = await frozen(t);
  channel.host.forget();
  assert.equal(await channel.ask("vmbackup.snapshotDone"), "OK ");
  assert.deepEqual(events(channel), ["reset 0", "prov.snapshotCommit 0", "req.done 0"]);
});

test("during a slow flush pings are answered, the host is kept waiting, and no snapshot is allowed", async (t) => {
  const channel = await startChannel(t);
  const { ask, host, clock, storage } = channel;
  const flush = Promise.withResolvers();
  storage.freeze = () => flush.promise;
  await ask("vmbackup.start 1");
  await clock.advance(20_000);
  assert.equal(host.requests("vmbackup.eventSet req.keepAlive").length, 8);
  assert.equal(await ask("ping"), "OK ");
  assert.match(await ask("vmbackup.snapshotDone"), /^ERROR .*unexpected state/);
  await ask("vmbackup.abort");
  flush.resolve(1);
  await clock.advance(0);
  assert.deepEqual(channel.calls, ["thaw"]);
  assert.deepEqual(events(channel), ["reset 0", "req.aborted 4 Quiesce canceled.", "req.done 0"]);
});

test("a freeze that fails fails the snapshot with its cause, and the next one can start", async (t) => {
  const channel = await startChannel(t);
  channel.storage.freeze = () => Promise.reject(new AgentError("refused", "cannot freeze: Talos is upgrading"));
  await channel.ask("vmbackup.start 1");
  assert.deepEqual(events(channel), ["reset 0", "req.error 3 cannot freeze: Talos is upgrading", "req.done 0"]);
  assert.equal(await channel.ask("vmbackup.start 1"), "OK ");
});

for (const [what, act] of [
  ["a reset", ({ ask }) => ask("reset")],
  ["a lost channel", ({ host }) => host.forget()],
]) {
  test(`with nothing frozen, a slow snapshot outlasts ${what}`, async (t) => {
    const channel = await startChannel(t);
    channel.storage.freeze = async () => 0;
    await channel.ask("vmbackup.start 1");
    await act(channel);
    await channel.clock.advance(60_000);
    assert.equal(await channel.ask("vmbackup.snapshotDone"), "OK ");
    assert.deepEqual(events(channel), ["reset 0", "prov.snapshotCommit 0", "req.done 0"]);
  });
}

for (const event of ["reset", "prov.snapshotCommit", "req.keepAlive"]) {
  test(`a host that refuses ${event} ends the handshake, and the next one can start`, async (t) => {
    const channel = await startChannel(t);
    channel.host.options.refuse = [`vmbackup.eventSet ${event}`];
    await channel.ask("vmbackup.start 1");
    await channel.clock.advance(3000);
    assert.deepEqual(events(channel).slice(-2), ["req.aborted 4 Quiesce canceled.", "req.done 0"]);
    assert.deepEqual(channel.calls, ["freeze", "thaw"]);
    assert.equal(await channel.ask("vmbackup.start 1"), "OK ");
  });
}
