import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { makeIso } from "../../../../test/generators/iso.ts";
import { waitFor } from "../../../../test/rigs/agent.ts";
import { eject, fixtureImage, GENERATOR_ISOS, IMAGE_FILES, insert } from "../../../../test/rigs/drives.ts";
import { found, refusal, SERIAL, scratchSources } from "../../../../test/rigs/sources.ts";

const OTHER = { ...IMAGE_FILES, "meta-data": "local-hostname: tenant\n" };

test("the images of all generators are read, from a CD-ROM and from a disk", async (t) => {
  assert.equal(GENERATOR_ISOS.length, 6);
  for (const image of GENERATOR_ISOS) {
    for (const [device, kind] of Object.entries({ sr0: "cdrom", vdb: "disk" })) {
      const { root, look } = scratchSources(t);
      insert(root, fixtureImage(image), device);
      assert.deepEqual(found(await look()), { kind, origin: `/dev/${device}`, files: IMAGE_FILES }, image);
    }
  }
});

const DISKS = { fat12: "", fat16: "", fat32: "", gpt: " (partition 2)", mbr: " (partition 6)" };
for (const [image, place] of Object.entries(DISKS)) {
  test(`the disk image ${image} is read`, async (t) => {
    const { root, look } = scratchSources(t);
    insert(root, fixtureImage(`media/${image}.img`), "sdb");
    assert.deepEqual(found(await look()), { kind: "disk", origin: `/dev/sdb${place}`, files: IMAGE_FILES });
  });
}

test("the label decides, in either letter case", async (t) => {
  const { root, look } = scratchSources(t);
  const outcomes = { cidata: "found", CIDATA: "found", cidata2: "absent", TALOS: "absent", "": "absent" };
  for (const [label, outcome] of Object.entries(outcomes)) {
    insert(root, makeIso(IMAGE_FILES, label));
    assert.equal((await look()).outcome, outcome, label);
  }
});

test("only devices that a hypervisor or an operator attaches are read", async (t) => {
  const { root, look } = scratchSources(t);
  for (const name of ["loop0", "loop0p1", "dm-0", "md0", "nbd0", "rbd0", "drbd1000", "zram0", "ublkb0", "zd0"]) {
    insert(root, OTHER, name);
  }
  const remote = {
    sdc: "platform/host3/session1/target3:0:0/3:0:0:1/block",
    sdd: "pci0000:00/0000:00:05.0/host4/rport-4:0-1/target4:0:0/4:0:0:0/block",
    nvme1n1: "virtual/nvme-subsystem/nvme-subsys1",
  };
  for (const [name, parent] of Object.entries(remote)) {
    root.write(`sys/devices/${parent}/${name}/size`, "200\n");
    symlinkSync(`../../devices/${parent}/${name}`, join(root.path, "sys/class/block", name));
    insert(root, OTHER, name);
  }
  root.write(`sys/devices/${remote.nvme1n1}/nvme1n1/device/nvme1/transport`, "tcp\n");
  insert(root, OTHER, "sdc1");
  assert.deepEqual(await look(), { outcome: "absent" });
  for (const name of ["sr1", "sdaa", "vda1", "xvdb", "nvme0n1p2", "mmcblk0p1"]) {
    insert(root, IMAGE_FILES, name);
    assert.equal(found(await look()).origin, `/dev/${name}`);
    eject(root, name);
  }
});

test("two volumes must agree", async (t) => {
  const { root, look } = scratchSources(t);
  insert(root, IMAGE_FILES);
  insert(root, fixtureImage("media/fat12.img"), "vdb");
  assert.equal(found(await look()).origin, "/dev/sr0");
  insert(root, OTHER, "vdb");
  assert.match(refusal(await look()), /^\/dev\/sr0 and \/dev\/vdb: ambiguous: .* disagree in meta-data;/);
  insert(root, fixtureImage("media/config-drive-fat.img"), "vdb");
  assert.match(refusal(await look()), /ambiguous/);
  insert(root, makeIso(OTHER).subarray(0, 21 * 2048), "vdb");
  assert.match(refusal(await look()), /^\/dev\/vdb: meta-data: the volume is cut short/);
  // A kind that the ledger or the settings rule out has no say.
  assert.deepEqual(found(await look(["cdrom"])).files, IMAGE_FILES);
});

test("a volume with nothing but a machine config is no rival", async (t) => {
  const { root, look } = scratchSources(t);
  insert(root, { "meta-data": "", "user-data": "version: v1alpha1\n" });
  assert.deepEqual(await look(), { outcome: "absent" });
  insert(root, IMAGE_FILES, "vdb");
  assert.equal(found(await look()).origin, "/dev/vdb");
});

test("the number of volumes is limited", async (t) => {
  const { root, look } = scratchSources(t);
  for (const name of ["vdb", "vdc", "vdd", "vde"]) insert(root, IMAGE_FILES, name);
  assert.equal(found(await look()).origin, "/dev/vdb");
  insert(root, IMAGE_FILES, "vdf");
  assert.match(refusal(await look()), /more than the limit of 4 volumes/);
});

test("a late volume is announced and read, also where another disk was before", async (t) => {
  const { root, sources, look } = scratchSources(t);
  insert(root, makeIso({}, "DATA"), "vdb");
  assert.deepEqual(await look(), { outcome: "absent" });
  let arrived = false;
  sources.onArrival(() => (arrived = true), t.signal);
  insert(root, IMAGE_FILES, "vdb");
  await waitFor("the announcement", () => arrived);
  assert.equal(found(await look()).origin, "/dev/vdb");
});

test("a device that cannot be read is named, and hides no other source", async (t) => {
  const { root, look } = scratchSources(t);
  // A pipe opens like a device, and fails when it is read at an offset.
  execFileSync("mkfifo", [join(root.path, "dev/sda")]);
  mkdirSync(join(root.path, "dev/sdb"));
  symlinkSync("sdc", join(root.path, "dev/sdc"));
  assert.deepEqual(await look(), { outcome: "unreadable", cause: "/dev/sda: read: ESPIPE" });
  root.write(SERIAL, "ds=nocloud;h=node-1");
  assert.deepEqual(found(await look()).warnings, ["not searched for metadata: /dev/sda: read: ESPIPE"]);
  rmSync(join(root.path, "dev/sda"));
  assert.equal(found(await look()).warnings, undefined);
});

test("file names as people give them", async (t) => {
  const { root, look } = scratchSources(t);
  const read = (files) => {
    insert(root, files);
    return look();
  };
  const { files } = found(await read({ META_DATA: "a: 1", "Network-Config": gzipSync("b: 2"), "vendor-data": "c" }));
  assert.deepEqual(files, { "meta-data": "a: 1", "network-config": "b: 2" });
  assert.deepEqual(found(await read({ "meta-data": "a: 1", "network-config.yaml": "b: 2" })).warnings, [
    '/dev/sr0: "network-config.yaml" is not read: it must be named network-config',
  ]);
  assert.match(refusal(await read({ "meta-data.txt": "a: 1" })), /"meta-data.txt" is not read/);
  assert.match(refusal(await read({ "META-DATA": "a: 1", meta_data: "a: 2" })), /ambiguous: both/);
});

test("config drives are read on FAT and on ISO9660", async (t) => {
  const { root, look } = scratchSources(t);
  for (const image of ["fat", "joliet"]) {
    insert(root, fixtureImage(`media/config-drive-${image}.img`));
    assert.deepEqual(found(await look()).files, {
      "meta_data.json": '{"uuid": "1", "hostname": "node-1"}',
      "network_data.json": '{"links": [], "networks": []}',
      "user-data": IMAGE_FILES["user-data"],
    });
  }
  const dated = { "openstack/2018-08-27/meta_data.json": "new", "openstack/2012-08-10/meta_data.json": "old" };
  insert(root, makeIso(dated, "CONFIG-2"));
  assert.deepEqual(found(await look()).files, { "meta_data.json": "new" });
  insert(root, makeIso(IMAGE_FILES, "config-2"));
  assert.match(refusal(await look()), /labelled config-2 but has no openstack\/latest\/meta_data.json/);
});

test("Proxmox's config drive gives its network file, and no other content", async (t) => {
  const { root, look } = scratchSources(t);
  const metaData = '{\n  "uuid": "1",\n  "network_config": { "content_path": "/content/0000" }\n}\n';
  const content = { "openstack/content/0000": "auto eth0", "openstack/content/0001": "a key" };
  insert(root, makeIso({ "openstack/latest/meta_data.json": metaData, ...content }, "config-2"));
  assert.deepEqual(found(await look()).files, { "meta_data.json": metaData, "content/0000": "auto eth0" });
});
