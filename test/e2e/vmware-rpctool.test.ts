import assert from "node:assert/strict";
import { test } from "node:test";
import { jailed, startToolsHost } from "../fakes/vmware/open-vm-tools.ts";

// The real clients keep the test host honest.

const RPCTOOL = ["vmware-rpctool"];
const VMTOOLSD = ["vmtoolsd", "--cmd"];
const VALUE = "hello world ".repeat(250).trim();

for (const [name, client, options, transport, checkpoints = []] of [
  ["high bandwidth", RPCTOOL, {}, "backdoor"],
  ["low bandwidth with no cookies", RPCTOOL, { highBandwidth: false, cookies: false }, "backdoor"],
  ["checkpoints at high bandwidth", RPCTOOL, {}, "backdoor", ["outs", "ins", "recvstatus"]],
  ["checkpoints at low bandwidth", RPCTOOL, { highBandwidth: false }, "backdoor", ["sendpayload", "recvpayload"]],
  ["a hardened VM's vsock", VMTOOLSD, { vsock: ["rpci"], hardened: true }, "vsock"],
]) {
  test(`${client[0]} sets and gets guestinfo over ${name}`, async (t) => {
    const host = await startToolsHost(options, t);
    const run = (request) => host.run(jailed(host, [...client, request]));
    host.backdoor.checkpoints.push(...checkpoints);
    assert.deepEqual(await run(`info-set guestinfo.x ${VALUE}`), { status: 0, stdout: "\n", stderr: "" });
    assert.equal(host.get("x"), VALUE);
    assert.deepEqual(await run("info-get guestinfo.x"), { status: 0, stdout: `${VALUE}\n`, stderr: "" });
    assert.deepEqual(await run("info-get guestinfo.unset"), { status: 1, stdout: "", stderr: "No value found\n" });
    assert.deepEqual(new Set(host.log.map((message) => message.transport)), new Set([transport]));
    assert.deepEqual([host.backdoor.checkpoints, host.backdoor.openChannels], [[], 0]);
  });
}

test("vmware-rpctool is turned away by a hardened VM without vsock", async (t) => {
  const host = await startToolsHost({ hardened: true, guestinfo: { x: "secret" } }, t);
  const outcome = await host.run(jailed(host, [...RPCTOOL, "info-get guestinfo.x"]));
  assert.deepEqual(outcome, { status: 1, stdout: "", stderr: "Permission denied\n" });
});
