import assert from "node:assert/strict";
import { test } from "node:test";
import { request } from "../../../../test/rigs/qemu-client.ts";
import { stalledNode } from "../../../../test/rigs/qemu-context.ts";
import { OVERTAKE_AFTER_MS, Session } from "./session.ts";

const FREEZE = request("guest-fsfreeze-freeze");
const PING = request("guest-ping");
const USERS = request("guest-get-users");

function talk() {
  const node = stalledNode();
  let text = "";
  const session = new Session(node.dispatch, node.clock, (more) => (text += more));
  /** The new values and error texts after `ms`. */
  async function replies(ms = 0) {
    await node.clock.advance(ms);
    const lines = text.split("\n").slice(0, -1);
    text = "";
    return lines.map((line) => JSON.parse(line)).map((reply) => reply.return ?? reply.error.desc);
  }
  return { ...node, session, replies };
}

test("replies keep their order behind a slow command", async () => {
  const { session, freezes, replies } = talk();
  session.receive(FREEZE + USERS);
  assert.deepEqual(await replies(60_000), []);
  freezes[0](1);
  assert.deepEqual(await replies(), [1, []]);
});

test("a ping gets past a slow command, whose late result is not sent", async () => {
  const { session, freezes, replies } = talk();
  session.receive(FREEZE + USERS + PING);
  assert.deepEqual(await replies(OVERTAKE_AFTER_MS - 1), []);
  const gaveWay = "guest-fsfreeze-freeze is still under way, and later requests are waiting";
  assert.deepEqual(await replies(1), [gaveWay, [], {}]);
  freezes[0](1);
  assert.deepEqual(await replies(), []);
});

for (const [what, end, expected] of [
  ["a sync", (session) => session.receive(request("guest-sync", { id: 5 })), [5]],
  ["a hang-up", (session) => session.hangUp(), []],
]) {
  test(`after ${what}, the last client's replies never come`, async () => {
    const { session, freezes, replies } = talk();
    session.receive(FREEZE + USERS);
    end(session);
    freezes[0](1);
    assert.deepEqual(await replies(60_000), expected);
  });
}

test("a query that waits for Talos is answered by its first report", async () => {
  const { session, view, replies } = talk();
  session.receive(request("guest-get-host-name"));
  assert.deepEqual(await replies(1000), []);
  view.set({ ...view.current, report: { hostname: "node-1" } });
  assert.deepEqual(await replies(), [{ "host-name": "node-1" }]);
});

test("a shutdown that is asked twice reaches Talos once, and fails within the hosts' minute", async () => {
  const { session, calls, replies } = talk();
  session.receive(request("guest-shutdown"));
  session.hangUp();
  session.receive(request("guest-shutdown"));
  assert.deepEqual(await replies(30_000), ["Talos did not accept the shutdown within 30 s"]);
  assert.deepEqual(calls, ["shutdown"]);
});

for (const [what, id, count, most] of [
  ["small", "1", 5000, 128],
  ["long", `"${"x".repeat(600_000)}"`, 10, 1],
  ["intricate", `[${"{},".repeat(3000)}1]`, 10, 1],
]) {
  test(`a flood of ${what} freezes on a dead disk is not kept, and costs no other command`, async () => {
    const { session, freezes, calls, replies } = talk();
    session.receive(`{"execute":"guest-fsfreeze-freeze","id":${id}}`.repeat(count) + PING);
    const all = await replies(OVERTAKE_AFTER_MS);
    assert.equal(all.length, count + 1);
    assert.deepEqual(all.slice(-2), ["too many earlier guest-fsfreeze-freeze requests are still under way", {}]);
    assert.ok(freezes.length <= most, `${freezes.length} are under way`);
    session.receive(request("guest-shutdown"));
    await replies();
    assert.deepEqual(calls, ["shutdown"]);

    for (const finish of freezes.splice(0)) finish(1);
    await replies(60_000);
    session.receive(FREEZE);
    assert.equal(freezes.length, 1);
  });
}
