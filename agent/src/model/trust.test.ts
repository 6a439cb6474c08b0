import assert from "node:assert/strict";
import { test } from "node:test";
import { isProven } from "./trust.ts";

const ON_RECORD = { ipaddress: "a", dns: "b", "user-data": "u" };
const guestinfo = (digests) => ({ kind: "guestinfo", digests });

for (const [what, atShutdown, now, expected] of [
  ["is as on record", undefined, ON_RECORD, true],
  ["has changed, with no digest from a shutdown", undefined, { ...ON_RECORD, dns: "x" }, false],
  ["has changed while the machine was off", ON_RECORD, { ...ON_RECORD, dns: "x" }, true],
  ["had changed before the shutdown", { ...ON_RECORD, dns: "x" }, { ...ON_RECORD, dns: "x" }, false],
  ["has a pod's key beside the host's", { ...ON_RECORD, dns: "x" }, { ...ON_RECORD, dns: "x", ipaddress: "y" }, false],
  ["lacks a key that a pod blanked", { ipaddress: "a" }, { ipaddress: "y" }, false],
  ["lacks only the user data, which redaction blanks", undefined, { ipaddress: "a", dns: "b" }, true],
  ["could not be read", ON_RECORD, undefined, false],
]) {
  test(`guestinfo that ${what} is ${expected ? "" : "not "}proven`, () => {
    const trust = { recorded: guestinfo(ON_RECORD), atShutdown: { guestinfo: atShutdown } };
    assert.equal(isProven(trust, guestinfo(now)), expected);
  });
}

test("a name from user data that has changed on a running node is not proven", () => {
  const trust = { recorded: guestinfo(ON_RECORD), offeredName: "node-1" };
  const changed = guestinfo({ ...ON_RECORD, "user-data": "v" });
  const isProvenWith = (hostname) => isProven(trust, changed, { hostname, isNamedByUserData: true });
  assert.deepEqual([isProvenWith("node-1"), isProvenWith("other")], [true, false]);
});

test("a CD is always proven, and a disk only if it is the one on record", () => {
  const trust = { recorded: { kind: "disk", device: "seed-1" } };
  const found = [
    { kind: "cdrom" },
    { kind: "disk", device: "seed-1" },
    { kind: "disk", device: "pvc-7" },
    { kind: "disk" },
  ];
  assert.deepEqual(
    found.map((source) => isProven(trust, source)),
    [true, true, false, false],
  );
});
