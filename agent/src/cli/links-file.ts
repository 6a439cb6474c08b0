import { readdirSync, readlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { parseMac } from "../model/address.ts";
import { describeError } from "../model/error.ts";
import { LIMITS } from "../model/limits.ts";
import { accept, type Result, refuse } from "../model/result.ts";
import type { LinkStatus } from "../model/snapshot.ts";
import { parseLinks } from "../parse/links.ts";
import { readSmallFile, readSmallText } from "../sources/small-file.ts";

export function readLinksFile(path: string): Result<readonly LinkStatus[]> {
  let bytes: Uint8Array | undefined;
  try {
    bytes = readSmallFile(path, LIMITS.metadataBytes + 1);
  } catch (error) {
    return refuse({ source: path, reason: `cannot be read (${describeError(error)})` });
  }
  return bytes === undefined ? refuse({ source: path, reason: "no such file" }) : parseLinks(bytes, path);
}

const ARPHRD_ETHER = "1";

/** The physical NICs in sysfs, in kernel order. */
export function readSysfsLinks(root: string): Result<readonly LinkStatus[]> {
  const folder = join(root, "sys/class/net");
  try {
    const links = readdirSync(folder, { withFileTypes: true })
      .filter((entry) => !entry.isFile())
      .flatMap(({ name }) => readNic(join(folder, name)) ?? []);
    return accept(links.sort((left, right) => left.index - right.index));
  } catch (error) {
    return refuse({ source: folder, reason: `cannot be read (${describeError(error)}); name the NICs with --links` });
  }
}

function readNic(folder: string): LinkStatus | undefined {
  const read = (name: string) => readSmallText(join(folder, name))?.trim() ?? "";
  // Only a link with hardware behind it has a device.
  if (!readdirSync(folder).includes("device") || read("type") !== ARPHRD_ETHER) return undefined;
  return {
    name: basename(folder),
    index: Number(read("ifindex")),
    type: "ether",
    kind: "",
    mac: parseMac(read("address")),
    permanentMac: parseMac(read("bonding_slave/perm_hwaddr")),
    driver: driverOf(folder),
    altNames: [],
  };
}

function driverOf(folder: string): string | undefined {
  const device = join(folder, "device");
  return readdirSync(device).includes("driver") ? basename(readlinkSync(join(device, "driver"))) : undefined;
}
