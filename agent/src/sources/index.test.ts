import assert from "node:assert/strict";
import { test } from "node:test";
import { insert } from "../../../test/rigs/drives.ts";
import { FW_CFG, found, refusal, SERIAL, scratchSources } from "../../../test/rigs/sources.ts";

const META_DATA = "local-hostname: node-1\n";
const NETWORK = "version: 2\n";
const ARGUMENT = `network-config=${Buffer.from(NETWORK).toString("base64")}`;

test("each source beats those after it, unless another order is asked for", async (t) => {
  const { root, guestinfo, look } = scratchSources(t);
  const fromLast = {
    cmdline: () => root.write("proc/cmdline", `quiet ${ARGUMENT}\n`),
    smbios: () => root.write(SERIAL, `ds=nocloud;${ARGUMENT}\n`),
    fw_cfg: () => root.write(`${FW_CFG}/meta-data/raw`, META_DATA),
    disk: () => insert(root, { "meta-data": META_DATA }, "vdb"),
    cdrom: () => insert(root, { "meta-data": META_DATA }),
    ovf: () =>
      (guestinfo.ovfEnv = `<Environment><PropertySection><Property key="metadata" value="${btoa(META_DATA)}"/></PropertySection></Environment>`),
    guestinfo: () => (guestinfo.metadata = META_DATA),
  };
  assert.deepEqual(await look(), { outcome: "absent" });
  for (const [kind, add] of Object.entries(fromLast)) {
    add();
    assert.equal(found(await look()).kind, kind);
  }
  for (const kind of Object.keys(fromLast)) assert.equal(found(await look([kind, "guestinfo"])).kind, kind);
});

test("a refused source ends the search, and one after the winner is not read", async (t) => {
  const { root, guestinfo, look } = scratchSources(t);
  insert(root, { "meta-data": META_DATA });
  Object.assign(guestinfo, { metadata: META_DATA, "metadata.encoding": "base64" });
  assert.match(refusal(await look()), /^guestinfo\.metadata/);
  assert.equal(found(await look(["cdrom", "guestinfo"])).kind, "cdrom");
});

test("a name alone counts only if no source has metadata", async (t) => {
  const { root, guestinfo, look } = scratchSources(t);
  guestinfo.userdata = "#cloud-config\nhostname: node-2\n";
  assert.equal(found(await look()).origin, "guestinfo.userdata");
  root.write("proc/cmdline", ARGUMENT);
  assert.equal(found(await look()).kind, "cmdline");
});

test("fw_cfg items are read, and h= and i= go with them and with volumes", async (t) => {
  const { root, look } = scratchSources(t);
  root.write(`${FW_CFG}/meta-data/raw`, META_DATA);
  root.write(`${FW_CFG}/network-config/raw`, NETWORK);
  const files = { "meta-data": META_DATA, "network-config": NETWORK };
  assert.deepEqual(found(await look()), { kind: "fw_cfg", origin: "fw_cfg opt/talos-guest-agent", files });
  insert(root, files);
  root.write(SERIAL, "ds=nocloud;h=from-serial\n");
  root.write("proc/cmdline", "ds=nocloud;h=from-cmdline;i=7\n");
  const overrides = '{"local-hostname":"from-serial","instance-id":"7"}';
  for (const kind of ["fw_cfg", "cdrom"]) assert.deepEqual(found(await look([kind])).files, { ...files, overrides });
});
