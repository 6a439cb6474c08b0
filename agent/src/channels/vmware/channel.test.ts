import assert from "node:assert/strict";
import { test } from "node:test";
import { reportOf, startChannel } from "../../../../test/fakes/vmware/channel.ts";
import { Root } from "../../../../test/rigs/agent.ts";
import { isForeignHypervisor } from "./index.ts";

const listed = (host) => host.guest.nics?.[0].addresses;

test("a change is sent with no time passing, and only what changed", async (t) => {
  const { host, change } = await startChannel(t);
  const since = host.log.length;
  await change({ report: reportOf("192.0.2.20", "192.0.2.21") });
  assert.deepEqual(listed(host), ["192.0.2.20/24", "192.0.2.21/24"]);
  assert.equal(host.requests("", since).length, 1);
});

test("an idle node sends its uptime every 30 s, and its disks every two minutes if they changed", async (t) => {
  const { host, clock, storage } = await startChannel(t);
  let availableBytes = 0n;
  storage.filesystems = async () => [{ path: "/var", type: "xfs", sizeBytes: 100n, availableBytes: availableBytes++ }];
  await clock.advance(120_000);
  const since = host.log.length;
  await clock.advance(240_000);
  const counts = ["", "SetGuestInfo  7 ", "SetGuestDiskInfo "].map((prefix) => host.requests(prefix, since).length);
  assert.deepEqual(counts, [10, 8, 2]);
});

test("a change during an outage arrives when the host is back", async (t) => {
  const { host, clock, change, shown } = await startChannel(t);
  host.options.backdoor = "refuses";
  await change({ report: reportOf("192.0.2.21") });
  await clock.advance(600_000);
  assert.equal(shown.status.state, "reconnecting");
  host.options.backdoor = "open";
  await clock.advance(5000);
  assert.deepEqual([listed(host), shown.status.state], [["192.0.2.21/24"], "connected"]);
});

test("a report that the host refuses is a warning, holds up no other, and is tried again", async (t) => {
  const { host, clock, shown } = await startChannel(t, { refuse: ["SetGuestInfo  1 "] });
  assert.deepEqual(shown.warnings, ["the host refused the report of the host name"]);
  assert.deepEqual([listed(host), host.toolsRunning], [["192.0.2.20/24"], true]);
  host.options.refuse = [];
  await clock.advance(30_000);
  assert.deepEqual([host.guest.hostName, shown.warnings], ["node-1", []]);
});

test("the channel goes to ext-talos-vmtoolsd when that starts, and comes back when it stops", async (t) => {
  const { host, clock, change, shown } = await startChannel(t);
  await change({ officialAgents: { vmware: true } });
  const since = host.log.length;
  host.guest = {};
  await clock.advance(120_000);
  assert.deepEqual([shown.status.state, host.toolsRunning, host.log.length], ["yielded", false, since]);
  await change({ officialAgents: { vmware: false } });
  await clock.advance(1000);
  assert.deepEqual([shown.status.state, host.toolsRunning, listed(host)], ["connected", true, ["192.0.2.20/24"]]);
});

test("a power request that Talos never answers fails after 20 s, and pings go on", async (t) => {
  const { host, clock, node, ask } = await startChannel(t);
  node.reboot = (signal) => new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
  await ask("OS_Reboot");
  assert.equal(await ask("ping"), "OK ");
  assert.deepEqual(host.requests("tools.os"), []);
  await clock.advance(20_000);
  assert.deepEqual(host.requests("tools.os"), ["tools.os.statechange.status 0 2"]);
  assert.deepEqual(host.requests("log"), ["log talos-guest-agent: OS_Reboot failed: Talos did not answer"]);
});

test("a command that only looks like a power request does nothing", async (t) => {
  const { ask, calls } = await startChannel(t);
  for (const command of ["OS_Halted", "os_halt", " OS_Halt", "\0OS_Reboot", "OS_Reboot\n"]) {
    assert.equal(await ask(command), "ERROR Unknown Command");
  }
  assert.deepEqual(calls, []);
});

test("a status past 64 KiB reaches the host as shortened JSON", async (t) => {
  const { host, change } = await startChannel(t);
  await change({ status: { state: "degraded", warnings: Array(500).fill(`\0${"é".repeat(2000)}`) } });
  const { state, truncated, warnings } = JSON.parse(host.get("talos-guest-agent.status"));
  assert.deepEqual([state, truncated, warnings.length], ["degraded", true, 32]);
});

test("a scratch root on a VMware guest does not reach that guest's host", (t) => {
  const [vmware, scratch] = [new Root(), new Root()];
  t.after(() => [vmware, scratch].map((root) => root.remove()));
  vmware.write("sys/class/dmi/id/sys_vendor", "VMware, Inc.\n");
  assert.equal(isForeignHypervisor(scratch.path, vmware.path), true);
  assert.equal(isForeignHypervisor(vmware.path, vmware.path), false);
  assert.equal(isForeignHypervisor(vmware.path, scratch.path), false);
});
