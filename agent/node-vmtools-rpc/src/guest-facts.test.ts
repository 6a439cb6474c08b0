import assert from "node:assert/strict";
import { test } from "node:test";
import { learn } from "../../../test/fakes/vmware/guest-facts.ts";
import { inProcess } from "../../../test/fakes/vmware/in-process.ts";
import { recordedMessage } from "../../../test/fakes/vmware/recordings.ts";
import { reportDisks, reportHostName, reportNics, reportOs, reportUptime } from "./index.ts";

const recorded = (prefix) => recordedMessage("transcript-old-host.jsonl", prefix);
const told = {};
for (const prefix of ["SetGuestInfo  11 ", "SetGuestDiskInfo ", "SetGuestInfo  7 "]) learn(told, recorded(prefix));
const disks = told.disks.map((disk) => ({ ...disk, freeBytes: BigInt(disk.free), sizeBytes: BigInt(disk.size) }));
const nics = {
  nics: [{ mac: "00:50:56:aa:bb:01", addresses: [{ address: "192.0.2.10", prefix: 24 }] }],
  routes: [],
  dns: { hostName: "node-1", domainName: "", servers: ["127.0.0.1"], search: [] },
};
const [V3, V2] = ["SetGuestInfo  9 \0\0\0\x03", "SetGuestInfo  9 \0\0\0\x02"];

for (const [report, value, prefixes] of [
  [reportHostName, "node-1", ["SetGuestInfo  1 "]],
  [reportUptime, told.uptimeSeconds, ["SetGuestInfo  7 "]],
  [reportOs, told.os, ["SetGuestInfo  11 ", "SetGuestInfo  5 ", "SetGuestInfo  6 "]],
  [reportDisks, disks, ["SetGuestDiskInfo ", "SetGuestInfo  3 "]],
  [reportNics, nics, ["SetGuestInfo  10 ", V3, V2]],
]) {
  test(`${report.name} sends an old host the bytes of vmtoolsd, form by form`, async () => {
    const { tools, host } = inProcess({ refuse: ["SetGuestInfo  11 ", "SetGuestDiskInfo ", "SetGuestInfo  10 ", V3] });
    await report(tools, value);
    const sent = host.log.filter(({ by }) => by === "guest").map(({ text }) => text);
    assert.deepEqual(
      sent,
      prefixes.map((prefix) => recorded(prefix).toString("latin1")),
    );
    host.options.refuse = [""];
    await assert.rejects(report(tools, value), { code: "refused", message: /^the host refused the report of/ });
  });
}

test("text cannot break out of its field, and long lists fit a message", async () => {
  const { tools, host } = inProcess();
  await reportOs(tools, { shortName: "s".repeat(200), fullName: "f", details: { prettyName: "a' bitness='32\0" } });
  assert.deepEqual(host.guest.os, {
    shortName: "s".repeat(128),
    fullName: "f",
    details: { prettyName: "a bitness=32" },
  });
  const path = `/"${"x".repeat(1000)}`;
  await reportDisks(tools, Array(300).fill({ path, freeBytes: 1n, sizeBytes: 2n }));
  assert.deepEqual(host.guest.disks.at(-1), { path, free: 1, size: 2, type: "" });
});
