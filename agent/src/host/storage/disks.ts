import { realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { listFolder, readAttribute } from "../kernel-files.ts";

/** Where a disk is plugged in, which lets a host match it with one of its own. */
export interface DiskAddress {
  readonly busType: "virtio" | "scsi" | "sata" | "ide" | "nvme" | "usb" | "unknown";
  /** Domain, bus, slot and function of the controller. */
  readonly pci?: readonly [number, number, number, number];
  readonly bus: number;
  readonly target: number;
  readonly unit: number;
  readonly serial?: string;
}

export interface BlockDevice {
  /** The kernel's name, such as `sda6` or `dm-0`. */
  readonly name: string;
  readonly partition: boolean;
  /** The devices directly under it: a partition's disk, or what device-mapper maps. */
  readonly parents: readonly string[];
  /** The name under /dev/mapper. */
  readonly alias?: string;
  readonly address?: DiskAddress;
}

/** Disks and their partitions, without empty drives and the loop devices that hold Talos's own image. */
export function listBlockDevices(root: string): BlockDevice[] {
  return listFolder(root, "sys/block").flatMap((name) => {
    const folder = join(root, "sys/block", name);
    if (name.startsWith("loop") || !(Number(readAttribute(folder, "size")) > 0)) return [];
    const disk = {
      name,
      partition: false,
      parents: listFolder(folder, "slaves"),
      alias: readAttribute(folder, "dm/name"),
      address: readAddress(root, folder),
    };
    const partitions = listFolder(folder)
      .filter((entry) => entry.startsWith(name) && readAttribute(folder, entry, "partition") !== undefined)
      .map((entry) => ({ name: entry, partition: true, parents: [name] }));
    return [disk, ...partitions];
  });
}

/** The device behind a path such as `/dev/sda6` or `/dev/mapper/NAME`. */
export function findBlockDevice(devices: readonly BlockDevice[], path: string): BlockDevice | undefined {
  const key = path.startsWith("/dev/mapper/") ? "alias" : "name";
  return devices.find((device) => device[key] === basename(path));
}

/** The addresses of the real disks that hold `device`. */
export function addressesUnder(devices: readonly BlockDevice[], device: BlockDevice): DiskAddress[] {
  if (device.address !== undefined) return [device.address];
  return devices.filter(({ name }) => device.parents.includes(name)).flatMap((under) => addressesUnder(devices, under));
}

function readAddress(root: string, folder: string): DiskAddress | undefined {
  let path: string;
  try {
    path = realpathSync(folder).slice(realpathSync(join(root, "sys")).length);
  } catch {
    return undefined;
  }
  if (!path.startsWith("/devices/") || path.startsWith("/devices/virtual/")) return undefined;

  // Bridges come first in the path, and the controller last.
  const controller = [...path.matchAll(/\/([\da-f]{4}):([\da-f]{2}):([\da-f]{2})\.([0-7])(?=\/)/g)].at(-1);
  const field = (index: number) => Number.parseInt(controller?.[index] ?? "", 16);
  return {
    pci: controller && [field(1), field(2), field(3), field(4)],
    serial: readAttribute(folder, "serial") || readAttribute(folder, "device/serial") || undefined,
    ...placeOnBus(join(root, "sys"), path),
  };
}

function placeOnBus(sys: string, path: string): Pick<DiskAddress, "busType" | "bus" | "target" | "unit"> {
  const [, channel = 0, target = 0, lun = 0] = /\/\d+:(\d+):(\d+):(\d+)\/block\//.exec(path)?.map(Number) ?? [];
  const ataPort = /^.*\/ata\d+(?=\/)/.exec(path)?.[0];
  if (ataPort !== undefined) {
    // The kernel numbers ATA ports across all controllers; the host counts within one.
    const controller = join(sys, dirname(ataPort));
    const ports = listFolder(controller).filter((name) => /^ata\d+$/.test(name));
    const port = ports.indexOf(basename(ataPort));
    const isIde = readAttribute(controller, "class")?.startsWith("0x0101");
    return isIde
      ? { busType: "ide", bus: port, target: 0, unit: target }
      : { busType: "sata", bus: 0, target: 0, unit: port };
  }
  if (path.includes("/usb")) return { busType: "usb", bus: 0, target: 0, unit: 0 };
  if (/\/target\d+:/.test(path)) return { busType: "scsi", bus: channel, target, unit: lun };
  const busType = path.includes("/nvme") ? "nvme" : path.includes("/virtio") ? "virtio" : "unknown";
  return { busType, bus: 0, target: 0, unit: 0 };
}
