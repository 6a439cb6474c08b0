import assert from "node:assert/strict";
import { mkdirSync, symlinkSync } from "node:fs";
import { basename } from "node:path";
import { after, test } from "node:test";
import { Root } from "../../../../test/rigs/agent.ts";
import { addressesUnder, findBlockDevice, listBlockDevices } from "./disks.ts";

const root = new Root();
after(() => root.remove());
mkdirSync(`${root.path}/sys/block`, { recursive: true });

const PCI = "pci0000:00/0000:00:";
for (const [path, files] of [
  [`${PCI}01.1/ata2/host1/target1:0:1/1:0:1:0/block/sda`, { "../../../../../../class": "0x010180" }],
  [`${PCI}06.0/virtio3/host2/target2:0:1/2:0:1:2/block/sdb`, { "sdb6/partition": "6" }],
  [`${PCI}07.0/ata10/host5/target5:0:0/5:0:0:0/block/sdc`, {}],
  [`${PCI}1c.0/0000:0a:00.0/virtio2/block/vda`, { serial: "s1" }],
  [`${PCI}01.1/ata1/host0/target0:0:0/0:0:0:0/block/sr0`, { size: "0" }],
  ["virtual/block/dm-0", { "dm/name": "luks2-EPHEMERAL", "slaves/sdb6": "" }],
  ["virtual/block/loop0", {}],
]) {
  for (const [name, text] of Object.entries({ size: "2048", ...files })) {
    root.write(`sys/devices/${path}/${name}`, `${text}\n`);
  }
  symlinkSync(`../devices/${path}`, `${root.path}/sys/block/${basename(path)}`);
}
for (const port of ["ata8", "ata9"]) mkdirSync(`${root.path}/sys/devices/${PCI}07.0/${port}`);
const devices = listBlockDevices(root.path);

// qemu-ga 7.2 gives the same bus, target and unit for such drives, except that its SCSI target is always 0.
test("each disk has the address by which the host knows it", () => {
  const places = devices
    .filter(({ address }) => address)
    .map(({ name, address: { busType, pci, bus, target, unit } }) => [name, busType, pci, bus, target, unit]);
  assert.deepEqual(places, [
    ["sda", "ide", [0, 0, 1, 1], 1, 0, 1],
    ["sdb", "scsi", [0, 0, 6, 0], 0, 1, 2],
    ["sdc", "sata", [0, 0, 7, 0], 0, 0, 2],
    ["vda", "virtio", [0, 10, 0, 0], 0, 0, 0],
  ]);
  assert.equal(findBlockDevice(devices, "/dev/vda").address.serial, "s1");
});

test("loop devices and empty drives are left out", () => {
  assert.equal(devices.map(({ name }) => name).join(), "dm-0,sda,sdb,sdb6,sdc,vda");
});

test("an encrypted volume leads to the disk under its partition", () => {
  const volume = findBlockDevice(devices, "/dev/mapper/luks2-EPHEMERAL");
  assert.deepEqual(addressesUnder(devices, volume), [findBlockDevice(devices, "/dev/sdb").address]);
});
