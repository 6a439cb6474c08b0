import { CABINET_SIGNATURE, readCabinet } from "./cabinet.ts";

// The header is that of open-vm-tools, libDeployPkg/deployPkgFormat.h. Its command line is never looked at.

export const MAX_PACKAGE_BYTES = 16 * 1024 * 1024;

const SIGNATURE = "VMWAREDEPLOYPKG_";
const HEADER_BYTES = 512;
const TYPE_OFFSET = 18;
const CABINET = 0;
/** All else in a package is scripts, but for the files that cust.cfg names. */
const FILES = ["cust.cfg", "nics.txt"];

export interface DeployPackage {
  /** `cust.cfg` and `nics.txt`, and as `metadata` and `userdata` the files of `rawFileNames`, if they could be read. */
  readonly files: ReadonlyMap<string, Buffer>;
  /** The NICs that the host has disconnected, for `connectNics`. A package with a fault may still name them. */
  readonly nics?: string;
  /** Why the package must not be applied. It never quotes the package. */
  readonly fault?: string;
}

export function faultyPackage(fault: string): DeployPackage {
  return { files: new Map(), fault };
}

/** What a cust.cfg calls its files of cloud-init data, under `metadata` and `userdata`. Most name none. */
export function rawFileNames(settings: Uint8Array): Map<string, string> {
  const text = Buffer.from(settings.subarray(0, 1024 * 1024)).toString("latin1");
  const lines = text.matchAll(/^[ \t]{0,64}(METADATA|USERDATA)[ \t]*=[ \t]*["']?([^\s"']+)/gim);
  return new Map(Array.from(lines, ([, key = "", name = ""]) => [key.toLowerCase(), name]));
}

/** Unpacks a customization package in memory. Bad input gives a `fault`, and never an exception. */
export function readPackage(input: Uint8Array): DeployPackage {
  const bytes = Buffer.from(input.buffer, input.byteOffset, input.length);
  if (bytes.length > MAX_PACKAGE_BYTES) return faultyPackage("the package is past the limit of 16 MiB");
  if (bytes.length < HEADER_BYTES || bytes.toString("latin1", 0, SIGNATURE.length) !== SIGNATURE) {
    return faultyPackage("the package has no deployPkg header");
  }
  const type = bytes.readUInt8(TYPE_OFFSET);
  if (type !== CABINET) return faultyPackage(`the package has payload type ${type}; only 0 (a cabinet) is read`);
  // vmtoolsd searches too, so nothing shows that hosts get the header's offsets right.
  const start = bytes.indexOf(CABINET_SIGNATURE, HEADER_BYTES, "latin1");
  if (start < 0) return faultyPackage("the package holds no cabinet");

  const { files, fault } = readCabinet(bytes.subarray(start), FILES);
  const names = rawFileNames((fault === undefined && files.get("cust.cfg")) || Buffer.alloc(0));
  const named = names.size > 0 ? readCabinet(bytes.subarray(start), [...names.values()]) : undefined;
  for (const [role, name] of names) {
    const file = named?.files.get(name);
    if (file) files.set(role, file);
  }
  const nics = files.get("nics.txt")?.toString("latin1", 0, 1024).match(/\d+/g)?.join(",");
  return {
    files,
    nics,
    fault: fault ?? named?.fault ?? (files.has("cust.cfg") ? undefined : "the package has no cust.cfg"),
  };
}
