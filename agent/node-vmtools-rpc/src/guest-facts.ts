import { VmtoolsError } from "./error.ts";
import { MAX_SEND_BYTES } from "./link.ts";
import { encodeNicInfo, encodeNicInfoV2, type NicInfo } from "./nic-info.ts";
import type { Requester } from "./rpci.ts";

// What vSphere shows about a guest. Each report falls back to the forms that older hosts take.
// Ids and sizes are from open-vm-tools, lib/include/guestInfo.h.
const Id = { hostName: 1, oldDisks: 3, osFullName: 5, osShortName: 6, uptime: 7, oldNics: 9, nics: 10, os: 11 };
const OLD_ADDRESSES_PER_NIC = 64;
const OLD_DISK_NAME_BYTES = 100;
const MAX_DISKS = 255;

export interface OsInfo {
  /** A name that the host knows, such as `other6xlinux-64`. */
  readonly shortName: string;
  readonly fullName: string;
  /** Such as `distroName`, `distroVersion`, `kernelVersion` and `prettyName`. */
  readonly details: Readonly<Record<string, string>>;
}

export interface Disk {
  readonly path: string;
  readonly freeBytes: bigint;
  readonly sizeBytes: bigint;
  readonly type?: string;
}

/** The two spaces are part of the protocol. */
function fact(id: number, value: string | Uint8Array): Buffer {
  const bytes = typeof value === "string" ? Buffer.from(`${value.replaceAll("\0", "")}\0`) : value;
  return Buffer.concat([Buffer.from(`SetGuestInfo  ${id} `), bytes]);
}

/** Tries each form in turn, and builds it only then. */
async function sendFirstAccepted(
  rpci: Requester,
  subject: string,
  forms: readonly (() => Uint8Array | string)[],
  signal?: AbortSignal,
): Promise<void> {
  for (const form of forms) if ((await rpci.request(form(), signal)).ok) return;
  throw new VmtoolsError("refused", `the host refused the report of ${subject}`);
}

export function reportHostName(rpci: Requester, name: string, signal?: AbortSignal): Promise<void> {
  return sendFirstAccepted(rpci, "the host name", [() => fact(Id.hostName, name)], signal);
}

export function reportUptime(rpci: Requester, seconds: number, signal?: AbortSignal): Promise<void> {
  return sendFirstAccepted(rpci, "the uptime", [() => fact(Id.uptime, String(Math.round(seconds * 100)))], signal);
}

export function reportNics(rpci: Requester, info: NicInfo, signal?: AbortSignal): Promise<void> {
  const forms = [
    () => fact(Id.nics, encodeNicInfo(info)),
    () => fact(Id.oldNics, encodeNicInfo(info, OLD_ADDRESSES_PER_NIC)),
    () => fact(Id.oldNics, encodeNicInfoV2(info)),
  ];
  return sendFirstAccepted(rpci, "the NICs", forms, signal);
}

/** A C array of `size` bytes that ends in a NUL. */
function fixedText(text: string, size: number): Buffer {
  const field = Buffer.alloc(size);
  field.write(text, 0, size - 1);
  return field;
}

function encodeOs({ shortName, fullName, details }: OsInfo): Buffer {
  const pairs = Object.entries(details).map(([key, value]) => `${key}='${value.replace(/['\\\p{Cc}]/gu, "")}'`);
  const version = Buffer.from([1, 0, 0, 0]);
  const list = Buffer.from(`${pairs.join(" ")}\0`);
  return Buffer.concat([version, fixedText(shortName, 129), fixedText(fullName, 515), list]);
}

export async function reportOs(rpci: Requester, os: OsInfo, signal?: AbortSignal): Promise<void> {
  if ((await rpci.request(fact(Id.os, encodeOs(os)), signal)).ok) return;
  await sendFirstAccepted(rpci, "the OS name", [() => fact(Id.osFullName, os.fullName)], signal);
  await sendFirstAccepted(rpci, "the OS name", [() => fact(Id.osShortName, os.shortName)], signal);
}

/** The host expects this order of keys, so the layout follows open-vm-tools to the byte. */
function encodeDisks(disks: readonly Disk[]): string {
  let room = MAX_SEND_BYTES - 64;
  const lines = disks
    .map(({ path, freeBytes, sizeBytes, type = "" }) => {
      const name = Buffer.from(path).toString("base64");
      return JSON.stringify({ name, free: String(freeBytes), size: String(sizeBytes), fstype: type });
    })
    .filter((line) => {
      room -= Buffer.byteLength(line) + 2;
      return room >= 0;
    });
  return `SetGuestDiskInfo {\n"version":"1",\n"disks":[\n${lines.join(",\n")}\n]}`;
}

function encodeOldDisks(disks: readonly Disk[]): Buffer {
  const entries = disks.flatMap(({ path, freeBytes, sizeBytes }) => {
    const sizes = Buffer.alloc(16);
    sizes.writeBigUInt64LE(freeBytes, 0);
    sizes.writeBigUInt64LE(sizeBytes, 8);
    return [sizes, fixedText(path, OLD_DISK_NAME_BYTES)];
  });
  // open-vm-tools ends with two spare bytes, which hosts may have come to expect.
  return Buffer.concat([Buffer.from([disks.length]), ...entries, Buffer.alloc(2)]);
}

export function reportDisks(rpci: Requester, disks: readonly Disk[], signal?: AbortSignal): Promise<void> {
  const kept = disks.slice(0, MAX_DISKS);
  const forms = [() => encodeDisks(kept), () => fact(Id.oldDisks, encodeOldDisks(kept))];
  return sendFirstAccepted(rpci, "the disks", forms, signal);
}
