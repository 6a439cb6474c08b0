import { existsSync, lstatSync, readlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { listFolder, readAttribute, readFileStart } from "../../host/kernel-files.ts";
import { parseMac } from "../../model/address.ts";
import { describeError } from "../../model/error.ts";
import { LIMITS } from "../../model/limits.ts";
import { accept, type Result, refuse } from "../../model/result.ts";
import type { LinkStatus } from "../../model/snapshot.ts";
import { parseLinks } from "../../parse/links.ts";

export function readLinksFile(path: string): Result<readonly LinkStatus[]> {
  let bytes: Uint8Array | undefined;
  try {
    bytes = readFileStart(path, LIMITS.metadataBytes + 1);
  } catch (error) {
    return refuse({ source: path, reason: `cannot be read (${describeError(error)})` });
  }
  return bytes === undefined ? refuse({ source: path, reason: "no such file" }) : parseLinks(bytes, path);
}

/** The NICs in sysfs, in kernel order. */
export function readSysfsLinks(root: string): Result<readonly LinkStatus[]> {
  const top = join(root, "sys/class/net");
  try {
    const folders = listFolder(top)
      .map((name) => join(top, name))
      .filter((folder) => parseMac(valueAt(folder, "address")) && basename(folder) !== "lo");
    // Only a link with hardware behind it has a device. A container has none, and its veths serve as its NICs.
    const physical = folders.filter((folder) => existsSync(join(folder, "device")));
    return accept((physical.length > 0 ? physical : folders).map(readNic).sort((a, b) => a.index - b.index));
  } catch (error) {
    return refuse({ source: top, reason: `cannot be read (${describeError(error)}); name the NICs with --links` });
  }
}

function valueAt(folder: string, name: string): string {
  return readAttribute(folder, name) ?? "";
}

function readNic(folder: string): LinkStatus {
  const driver = join(folder, "device/driver");
  return {
    name: basename(folder),
    index: Number(valueAt(folder, "ifindex")),
    type: "ether",
    kind: "",
    mac: parseMac(valueAt(folder, "address")),
    permanentMac: parseMac(valueAt(folder, "bonding_slave/perm_hwaddr") || valueAt(folder, "address")),
    driver: lstatSync(driver, { throwIfNoEntry: false })?.isSymbolicLink() ? basename(readlinkSync(driver)) : undefined,
    altNames: [],
  };
}
