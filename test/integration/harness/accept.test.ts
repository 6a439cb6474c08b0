import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { chooseLives, obstacleTo } from "../../accept/life.ts";
import { LIVES } from "../../accept/lives/index.ts";
import { readOptions } from "../../accept/options.ts";
import { isSameOutcome } from "../../accept/recordings/recording.ts";
import { isSuccess, tableOf } from "../../accept/results.ts";
import { isStuckOnCidata } from "../../accept/stuck-boot.ts";
import { attempt, scratchFolder } from "../../rigs/scratch.ts";

// The parts of the acceptance suite that need no Talos.

const FILE = import.meta.filename;
const BOOT_FILES = { KERNEL: FILE, INITRAMFS: FILE, EXTENSION: FILE };

test("with no boot files, the suite fails and says how to get them", () => {
  const env = { KERNEL: "", INITRAMFS: "", IMAGE: "", STAND_IN: "" };
  const { status, stderr } = attempt([process.execPath, "test/accept/main.ts"], { env });
  assert.equal(status, 2);
  assert.match(stderr, /KERNEL=.*INITRAMFS=.*siderolabs\/talos\/releases\n.*IMAGE=.*make image/);
});

test("a mistake in a variable is named", (t) => {
  const folder = scratchFolder(t);
  writeFileSync(join(folder, "kubelet.tar"), "");
  for (const [variables, message] of [
    [{ KERNEL: FILE }, /needs a Talos to boot/],
    [{ ...BOOT_FILES, IMAGE: FILE }, /Give one of/],
    [{ ...BOOT_FILES, KERNEL: "no-such-file" }, /KERNEL: there is no no-such-file/],
    [{ ...BOOT_FILES, KUBERNETES: folder }, /KUBERNETES: there is no .*etcd\.tar/],
    [{ ...BOOT_FILES, ROUNDS: "0" }, /ROUNDS must be a whole number above 0/],
    [{ ...BOOT_FILES, JOBS: "two" }, /JOBS must be .* is two/],
  ]) {
    assert.throws(() => readOptions(variables), message);
  }
});

test("ONLY picks lives, and refuses a name that is none", () => {
  const names = (ONLY) => chooseLives(LIVES, readOptions({ ...BOOT_FILES, ONLY }).only).map(({ name }) => name);
  assert.deepEqual(names("bond, metal"), ["metal", "bond"]);
  assert.equal(names("").length, LIVES.length);
  assert.throws(() => names("bond,bonds"), /no life bonds\. There are: .*control-plane/);
});

test("a life is not run without what it needs", (t) => {
  const KUBERNETES = scratchFolder(t);
  for (const name of ["kubelet.tar", "etcd.tar"]) writeFileSync(join(KUBERNETES, name), "");
  const run = (variables) => LIVES.filter((life) => !obstacleTo(life, readOptions(variables))).map(({ name }) => name);
  assert.equal(run({ ...BOOT_FILES, KUBERNETES }).length, LIVES.length);
  assert.deepEqual(run(BOOT_FILES), ["recordings"]);
  assert.deepEqual(run({ IMAGE: FILE, PLATFORM: "nocloud", KUBERNETES }), ["nocloud-two-nics"]);
  assert.ok(!run({ IMAGE: FILE, KUBERNETES }).includes("adoption"));
  assert.deepEqual(run({ STAND_IN: "1" }), ["metal", "clone", "modes"]);
});

test("the table has each outcome, and a run fails unless something passed and nothing failed", () => {
  const passed = { life: "metal", step: "it boots", outcome: "passed", seconds: 61.4 };
  const failed = { life: "bond", step: "it joins", outcome: "FAILED", seconds: 5, cause: "no address\nand more" };
  const notRun = { life: "clone", step: "", outcome: "not run", cause: "it needs KUBERNETES=" };
  assert.deepEqual(tableOf([passed, failed, notRun]).split("\n"), [
    "metal             passed    61 s  it boots",
    "bond              FAILED     5 s  it joins: no address",
    "clone             not run         it needs KUBERNETES=",
    "",
    "1 passed, 1 failed, 1 skipped",
  ]);
  assert.deepEqual([[passed, notRun], [passed, failed], [notRun]].map(isSuccess), [true, false, false]);
});

test("two recordings may differ in the lines that a refusal names, and in nothing else", () => {
  const refusal = { refused: "LinkConfig/eth1 (line 71): line 76: 300 is no table" };
  assert.ok(isSameOutcome(refusal, { refused: "LinkConfig/eth1 (line 75): line 80: 300 is no table" }));
  assert.ok(!isSameOutcome(refusal, { refused: "LinkConfig/eth1 (line 71): line 76: 301 is no table" }));
  assert.ok(!isSameOutcome(refusal, undefined));
  assert.ok(!isSameOutcome({ derived: ["link eth1 mtu 9000"] }, { derived: ["link eth1"] }));
});

test("a boot counts as stuck only after Talos's race for cidata, and a minute with no progress", () => {
  const phase = (change) => `volume status {"volume": "platform/cidata/config", "phase": "${change}"}`;
  const acquire = (message) => `${message} {"controller": "config.AcquireController"}`;
  const race = [phase("waiting -> missing"), acquire("downloading config"), phase("missing -> closed")];
  const consoleOf = (lines, seconds) =>
    `${lines.map((line) => `[   35.276567] [talos] ${line}\n`).join("")}[  ${seconds}.000000] [talos] DHCP failed\n[  1`;
  assert.equal(isStuckOnCidata(consoleOf(race, 100)), true);
  assert.equal(isStuckOnCidata(consoleOf([race[0], race[2], race[1]], 100)), true);
  assert.equal(isStuckOnCidata(consoleOf(race, 90)), false);
  assert.equal(isStuckOnCidata(consoleOf([...race, acquire("entering maintenance service")], 100)), false);
  assert.equal(isStuckOnCidata(consoleOf([acquire("downloading config"), phase("ready -> closed")], 100)), false);
  assert.equal(isStuckOnCidata(""), false);
});
