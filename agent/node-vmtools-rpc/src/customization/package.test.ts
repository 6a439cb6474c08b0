import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { cabinetOf, custCfg, numbers, packageAround, packageOf } from "../../../../test/generators/packages.ts";
import { MAX_PACKAGE_BYTES, readPackage } from "./package.ts";

const FILES = { "scripts\\a.pl": "print 1;\n".repeat(9000), "nics.txt": "4000,4001\n", "cust.cfg": custCfg() };
const faultOf = (cabinet, type?) => readPackage(packageAround(cabinet, type)).fault;

test("stored and MSZIP cabinets give the settings and the NICs, and no script", () => {
  for (const method of [0, 1]) {
    const { files, nics, fault } = readPackage(packageAround(cabinetOf(FILES, method)));
    assert.deepEqual([[...files.keys()], nics, fault], [["nics.txt", "cust.cfg"], "4000,4001", undefined]);
    assert.equal(files.get("cust.cfg").toString(), custCfg());
  }
});

test("cloud-init's files are those that cust.cfg names", () => {
  const settings = "[CLOUDINIT]\r\nMETADATA = a.yaml\r\n#USERDATA = userdata\r\n";
  const { files } = readPackage(packageOf(settings, { metadata: "no", userdata: "no", "a.yaml": "yes" }));
  assert.deepEqual([files.get("metadata").toString(), files.has("userdata")], ["yes", false]);
});

test("a cabinet's reserved areas are passed over", () => {
  const entry = Buffer.concat([numbers(4, 3, 0), Buffer.alloc(8), Buffer.from("cust.cfg\0")]);
  const header = Buffer.concat([Buffer.from("MSCF"), numbers(4, 0, 0, 0, 55, 0), numbers(2, 0x103, 1, 1, 4, 0, 0)]);
  const reserves = Buffer.from([5, 0, 2, 1, 9, 9, 9, 9, 9]);
  const folder = Buffer.concat([numbers(4, 55 + entry.length), numbers(2, 1, 0, 0x909)]);
  const block = Buffer.concat([numbers(4, 0), numbers(2, 3, 3), Buffer.from("\tabc")]);
  const { files } = readPackage(packageAround(Buffer.concat([header, reserves, folder, entry, block])));
  assert.equal(files.get("cust.cfg").toString(), "abc");
});

test("what cannot be read has a fault that names the cause", () => {
  const summed = cabinetOf({ "cust.cfg": "abc" }, 0);
  summed[summed.length - 11] = 1;
  assert.match(faultOf(summed), /checksum/);
  assert.match(faultOf(cabinetOf(FILES, 3)), /compression method 3/);
  assert.match(faultOf(cabinetOf(FILES), 1), /payload type 1/);
  assert.match(faultOf(cabinetOf({ "nics.txt": "1" })), /no cust.cfg/);
  assert.match(faultOf(Buffer.alloc(99)), /no cabinet/);
  assert.match(readPackage(cabinetOf(FILES, 0)).fault, /no deployPkg header/);
  assert.match(readPackage(Buffer.alloc(MAX_PACKAGE_BYTES + 1)).fault, /limit of 16 MiB/);
  assert.match(faultOf(cabinetOf({ "cust.cfg": Buffer.alloc(MAX_PACKAGE_BYTES + 1) })), /more than 16 MiB/);
});

test("every cut is a fault, and damage at the end still leaves the NICs", () => {
  const whole = packageOf(custCfg());
  for (let length = 0; length < whole.length; length++)
    assert.ok(readPackage(whole.subarray(0, length)).fault, `${length}`);
  const { nics, fault } = readPackage(packageAround(cabinetOf({ "nics.txt": "4000", ...FILES }).subarray(0, -1)));
  assert.deepEqual([nics, fault], ["4000,4001", "the cabinet is cut short"]);
});

test("damaged bytes give files or a fault, and never an exception", () => {
  const packages = [0, 1].map((method) => packageAround(cabinetOf({ "nics.txt": "1", "cust.cfg": custCfg() }, method)));
  const place = fc.oneof(fc.nat(60), fc.integer({ min: 512, max: 640 }), fc.integer({ min: 512, max: 900 }));
  const edits = fc.array(fc.tuple(place, fc.oneof(fc.constantFrom(0, 1, 4, 255), fc.nat(255))), {
    minLength: 1,
    maxLength: 5,
  });
  const faults = new Set();
  fc.assert(
    fc.property(fc.constantFrom(...packages), edits, (whole, list) => {
      const bytes = Buffer.from(whole);
      for (const [at, value] of list) bytes[at] = value;
      const { files, fault } = readPackage(bytes);
      assert.ok(fault !== undefined || files.has("cust.cfg"));
      faults.add(fault?.replace(/\d+/, ""));
    }),
    { seed: 1, numRuns: 5000 },
  );
  assert.ok(faults.size >= 12, [...faults].join("\n"));
});
