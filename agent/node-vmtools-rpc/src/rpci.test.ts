import assert from "node:assert/strict";
import { test } from "node:test";
import { inProcess } from "../../../test/fakes/vmware/in-process.ts";
import { getGuestinfo, MAX_RECEIVE_BYTES, setGuestinfo } from "./index.ts";

const [EAGAIN, ECONNRESET, EINPROGRESS] = [-11, -104, -115];

function guest(options?) {
  const rig = inProcess({ guestinfo: { x: "hello" }, ...options });
  /** Reads the key, and says what carried it. */
  const read = async () => {
    assert.equal(String(await rig.clock.run(getGuestinfo(rig.tools, "x"))), "hello");
    return rig.tools.transport;
  };
  return { ...rig, read };
}

for (const [name, options, transport, sourcePorts] of [
  ["privileged vsock comes first", { vsock: ["rpci"] }, "vsock", [1023]],
  ["a taken port is passed over", { vsock: ["rpci"], takenPorts: [1023, 1022] }, "vsock", [1021]],
  ["an ordinary port does without the right to bind", { vsock: ["rpci"], unprivileged: true }, "vsock", [undefined]],
  ["the backdoor serves a kernel without vsock", {}, "backdoor", []],
  ["the backdoor serves where the port is closed", { vsock: ["tclo"] }, "backdoor", []],
  ["an old host gives no cookie", { cookies: false, highBandwidth: false }, "backdoor", []],
]) {
  test(`${name}, for one request after another`, async () => {
    const { read, vsock, tools, sockets, backdoor } = guest(options);
    assert.deepEqual(await Promise.all([read(), read()]), [transport, transport]);
    assert.deepEqual(
      vsock.connections.map(({ sourcePort }) => sourcePort),
      sourcePorts,
    );
    if (transport === "vsock") assert.equal(backdoor.instructions, 0);
    tools.close();
    assert.deepEqual([sockets.size, backdoor.openChannels], [0, 0]);
  });
}

test("a reset moves on to the next source port", async () => {
  const { read, addon, vsock } = guest({ vsock: ["rpci"] });
  const connect = addon.vsockConnect;
  let resets = 2;
  addon.vsockConnect = (...args) => (resets-- > 0 ? ECONNRESET : connect(...args));
  assert.equal(await read(), "vsock");
  assert.equal(vsock.connections[0].sourcePort, 1021);
});

test("a lost vsock is dialled again, then gives way to the backdoor, and is taken up when it returns", async () => {
  const { read, host, clock } = guest({ vsock: ["rpci"] });
  await read();
  host.forget();
  assert.equal(await read(), "vsock");
  host.options.vsock = [];
  host.forget();
  assert.equal(await read(), "backdoor");
  host.options.vsock = ["rpci"];
  await clock.advance(2000);
  await read();
  assert.equal(await read(), "vsock");
});

test("a missing vsock is tried at doubling intervals of up to five minutes", async () => {
  const { read, vsock, clock } = guest();
  const times = [];
  for (let second = 0; second < 1200; second += 2) {
    await read();
    if (vsock.sockets > times.length) times.push(second);
    await clock.advance(2000);
  }
  assert.deepEqual(times, [0, 2, 6, 14, 30, 62, 126, 254, 510, 810, 1110]);
});

for (const options of [{ hardened: true }, { backdoor: "refuses" }, { backdoor: "faults" }]) {
  test(`with ${JSON.stringify(options)}, a vsock module that loads late is used at once`, async () => {
    const { read, host } = guest(options);
    await assert.rejects(read(), { code: options.hardened ? "refused" : "unavailable" });
    host.options.vsock = ["rpci"];
    assert.equal(await read(), "vsock");
  });
}

for (const [name, calls] of [
  ["never completes the connection", { vsockConnect: () => EINPROGRESS, vsockWait: () => 0 }],
  ["never reads", { vsockSend: () => EAGAIN, vsockWait: () => 0 }],
  ["never answers", { vsockReceive: () => EAGAIN }],
  ["hangs up", { vsockReceive: () => 0 }],
  ["talks nonsense", { vsockReceive: (_fd, data) => data.fill(0).fill(1, 3, 4).length }],
]) {
  test(`a vsock that ${name} gives way to the backdoor`, async () => {
    const { read, addon, sockets } = guest({ vsock: ["rpci"] });
    Object.assign(addon, calls);
    assert.equal(await read(), "backdoor");
    assert.equal(sockets.size, 0);
  });
}

test("a vsock that takes a few bytes at a time carries whole messages", async () => {
  const { read, addon } = guest({ vsock: ["rpci"] });
  const { vsockSend, vsockReceive } = addon;
  let turn = 0;
  addon.vsockSend = (fd, data) => (turn++ % 2 ? EAGAIN : vsockSend(fd, data.subarray(0, 3)));
  addon.vsockReceive = (fd, data) => (turn++ % 2 ? EAGAIN : vsockReceive(fd, data.subarray(0, 3)));
  assert.equal(await read(), "vsock");
});

for (const vsock of [[], ["rpci"]]) {
  test(`sizes past a limit are refused by name, and the next request works, vsock [${vsock}]`, async () => {
    const guestinfo = { x: "hello", most: Buffer.alloc(MAX_RECEIVE_BYTES - 2), more: Buffer.alloc(MAX_RECEIVE_BYTES) };
    const { read, tools, backdoor } = guest({ vsock, guestinfo });
    assert.equal((await getGuestinfo(tools, "most")).length, MAX_RECEIVE_BYTES - 2);
    await assert.rejects(getGuestinfo(tools, "more"), { code: "too-large", message: /limit of 8 MiB/ });
    await assert.rejects(setGuestinfo(tools, "y", "y".repeat(65_536)), { code: "too-large", message: /64 KiB/ });
    await read();
    assert.equal(backdoor.openChannels, 0);
  });
}

test("guestinfo tells an unset key from a refusal, and text cannot change a request's meaning", async () => {
  const { tools, host } = guest({ refuse: ["info-get guestinfo.locked"] });
  assert.equal(await getGuestinfo(tools, "unset"), undefined);
  await assert.rejects(getGuestinfo(tools, "locked"), {
    code: "refused",
    message: /guestinfo.locked: Unknown command/,
  });
  for (const key of ["", "a b", "a\n", "a\0"]) await assert.rejects(setGuestinfo(tools, key, "v"), TypeError);
  await assert.rejects(setGuestinfo(tools, "a", "v\0w"), TypeError);
  await assert.rejects(tools.request("log x", AbortSignal.abort()), { name: "AbortError" });
  assert.equal(host.requests().length, 2);
});
