import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { inProcess } from "../../../test/fakes/vmware/in-process.ts";
import { vixRequest } from "../../../test/fakes/vmware/recordings.ts";
import { answerVix, MAX_RECEIVE_BYTES, VIX_COMMAND } from "./index.ts";

function serving(t, options, handlers = {}) {
  const rig = inProcess({ greeting: [], ...options });
  const events = [];
  const stop = new AbortController();
  const hooks = { onConnect: (transport) => events.push(transport), onLoss: ({ message }) => events.push(message) };
  const served = rig.tools.serve({ handlers, ...hooks }, stop.signal);
  t.after(async () => {
    stop.abort();
    await served;
    assert.deepEqual([rig.sockets.size, rig.backdoor.openChannels, rig.clock.pendingTimers], [0, 0, 0]);
  });
  return { ...rig, events, ask: (command) => rig.clock.run(rig.host.ask(command)) };
}

for (const [transport, vsock] of [
  ["backdoor", []],
  ["vsock", ["tclo"]],
]) {
  test(`commands are answered over ${transport}`, async (t) => {
    const { ask, events } = serving(
      t,
      { vsock },
      {
        echo: (data) => ({ ok: true, data }),
        throws: () => Promise.reject(new Error("a secret")),
        huge: () => ({ ok: true, data: Buffer.alloc(65_536) }),
      },
    );
    for (const [command, answer] of [
      ["reset", "OK ATR toolbox"],
      ["ping\0", "OK "],
      ["ping", "OK "],
      ["echo a \0\xff", "OK a \0\xff"],
      ["echoes", "ERROR Unknown Command"],
      ["constructor", "ERROR Unknown Command"],
      ["throws", "ERROR Command failed"],
      ["huge", "ERROR Answer too large"],
    ]) {
      assert.equal(await ask(command), answer);
    }
    assert.deepEqual(events, [transport]);
  });

  test(`${transport} reopens after a loss, and after a command past 8 MiB`, async (t) => {
    const { ask, events, host, clock } = serving(t, { vsock });
    await clock.advance(5000);
    host.forget();
    await clock.advance(5000);
    assert.equal(await ask(Buffer.alloc(MAX_RECEIVE_BYTES + 1, "x")), "LOST");
    assert.equal(await ask("ping"), "OK ");
    assert.match(
      events.join("|"),
      new RegExp(`^${transport}\\|[^|]+\\|${transport}\\|.*limit of 8 MiB\\|${transport}$`),
    );
  });

  test(`fuzz: any command over ${transport} gets an answer`, async (t) => {
    const state = { product: "p", version: "1", hostName: "h", osFullName: "f", osShortName: "s" };
    const { ask, events } = serving(t, { vsock }, { [VIX_COMMAND]: (argument) => answerVix(argument, state) });
    const vix = vixRequest(62);
    const start = fc.oneof(
      fc.constantFrom("", "ping", "reset ", "__proto__").map(Buffer.from),
      fc.nat(vix.length).map((end) => vix.subarray(0, end)),
    );
    const answered = async (head, tail) => {
      assert.match(await ask(Buffer.concat([head, tail])), /^(OK .*|ERROR Unknown Command)$/s);
    };
    const tails = fc.uint8Array({ minLength: 1, maxLength: 200, size: "max" });
    await fc.assert(fc.asyncProperty(start, tails, answered), { seed: 1, numRuns: 1000 });
    assert.deepEqual(events, [transport]);
  });
}

test("a checkpoint at any step runs a command at most once, and the next one is answered", async (t) => {
  for (const step of ["sendsize", "sendpayload", "outs", "recvsize", "recvpayload", "ins", "recvstatus"]) {
    let runs = 0;
    const count = () => ({ ok: true, data: String(++runs) });
    const { ask, backdoor } = serving(t, { highBandwidth: !step.endsWith("payload") }, { count });
    await ask("ping");
    backdoor.checkpoints.push(step);
    assert.match(await ask("count"), step.endsWith("size") ? /^(LOST|OK 1)$/ : /^OK 1$/, step);
    assert.equal(await ask("ping"), "OK ");
    assert.ok(runs <= 1 && backdoor.checkpoints.length === 0, step);
  }
});

test("a follow-up runs once the host has the answer", async (t) => {
  let seen = "";
  const followUp = () => {
    seen = host.log.at(-1).text;
  };
  const { ask, host } = serving(t, {}, { go: () => ({ ok: true, data: "going", followUp }) });
  await ask("go");
  assert.equal(seen, "OK going");
});

test("idle polls slow down to 100 ms, and vsock gets one heartbeat a second", async (t) => {
  for (const [vsock, polls] of [
    [[], 100],
    [["tclo"], 10],
  ]) {
    const { ask, host, clock } = serving(t, { vsock });
    await ask("ping");
    await clock.advance(1000);
    host.polls = 0;
    await clock.advance(10_000);
    assert.equal(host.polls, polls);
  }
});

test("a host that stops reading heartbeats loses the channel", async (t) => {
  const { ask, addon, clock, events } = serving(t, { vsock: ["tclo"] });
  await ask("ping");
  await clock.advance(1000);
  t.mock.method(addon, "vsockIdle", async () => -11, { times: 1 });
  await clock.advance(60_000);
  assert.deepEqual(events, ["vsock", "vsock failed: EAGAIN", "vsock"]);
});

test("a host that stays shut is tried every 5 s, for as long as it takes", async (t) => {
  const { ask, host, clock, events } = serving(t, { backdoor: "refuses" });
  await clock.advance(60_000);
  events.length = 0;
  await clock.advance(600_000);
  assert.equal(events.length, 120);
  host.options.backdoor = "open";
  assert.equal(await ask("ping"), "OK ");
});

test("a vsock port that accepts and hangs up does not keep us from the backdoor", async (t) => {
  const { ask, addon, clock, events } = serving(t, { vsock: ["tclo"] });
  Object.assign(addon, { vsockIdle: async () => 0, vsockReceive: () => 0 });
  await clock.advance(1000);
  assert.equal(await ask("ping"), "OK ");
  assert.deepEqual(events, [...Array(3).fill(["vsock", "the host closed the vsock"]).flat(), "backdoor"]);
});

test("a vsock that is lost just after it opened is taken up again", async (t) => {
  const { ask, host, events } = serving(t, { vsock: ["tclo"] });
  await ask("ping");
  host.forget();
  assert.equal(await ask("ping"), "OK ");
  assert.equal(events.at(-1), "vsock");
});
