import { isPhysical, ownMac } from "../../model/snapshot.ts";
import type { Machine } from "../machine.ts";
import { isStableName } from "../machine.ts";
import type { NodeRecord } from "./record.ts";

/** What Talos calls a node whose config does not ask for a stable name. */
const NAME_FROM_ADDRESS = /^talos(-\d+){4}$/;

/**
 * A record is another machine's on two of three signs: another UUID, none of its MACs, and metadata with another name.
 * A machine that still has the recorded UUID is never another one.
 */
export function isOfAnotherMachine(record: NodeRecord, machine: Machine, offeredName: string | undefined): boolean {
  const hasOtherUuid = !isSameUuid(record.uuid, machine.uuid);
  if (record.uuid && machine.uuid && !hasOtherUuid) return false;
  const macs = new Set(record.nics.map(({ mac }) => mac));
  const hasRecordedNic = machine.links.some((link) => isPhysical(link) && macs.has(ownMac(link) ?? ""));
  const hasOtherNics = !hasRecordedNic && (macs.size > 0 || hasOtherUuid);
  // A name that Talos made up says nothing about what metadata would call this machine.
  const names = [record.offeredName, record.wanted.hostname, record.member?.hostname].filter(
    (name) => name !== undefined && !isStableName(name) && !NAME_FROM_ADDRESS.test(name),
  );
  const hasOtherName = offeredName !== undefined && names.length > 0 && !names.includes(offeredName);
  return [hasOtherUuid, hasOtherNics, hasOtherName].filter(Boolean).length >= 2;
}

/** False only if both UUIDs are known and differ. */
export function isSameUuid(recorded: string | undefined, uuid: string | undefined): boolean {
  if (!recorded || !uuid) return true;
  // Firmware versions disagree on the byte order of the first three groups, so an upgrade of the VM can flip it.
  const plain = (text: string) => text.toLowerCase();
  const flipped = plain(uuid)
    .split("-")
    .map((group, index) => (index < 3 ? group.match(/../g)?.reverse().join("") : group));
  return plain(recorded) === plain(uuid) || plain(recorded) === flipped.join("-");
}
