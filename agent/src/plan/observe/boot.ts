import { same } from "../../model/same.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import { hasAddress, versionsOf } from "../../model/snapshot.ts";
import type { ConcurrentWrites } from "../inputs.ts";
import type { Memory } from "../memory.ts";
import { leasesOf } from "./machine.ts";

/** Talos's watches are not in step, and the two halves of an apply come one by one. They catch up within this time. */
export const SETTLE_MS = 500;

/** Keeps what a later Snapshot may no longer show. */
export function afterSnapshot(memory: Memory, snapshot: Snapshot, now: number, reviewed?: ConcurrentWrites): Memory {
  const { stage, services, config, nodeIps = [] } = snapshot;
  const versions = versionsOf(config);
  const configSeen =
    memory.configSeen && same(memory.configSeen.versions, versions) ? memory.configSeen : { versions, at: now };
  const { pins = [], member } = memory.record ?? {};
  const lost = [...pins, ...(member?.nodeIps ?? [])].filter((ip) => !hasAddress(snapshot, ip));
  const grounds = JSON.stringify([versions, nodeIps, lost, leasesOf(snapshot)]);
  const choiceSeen = memory.choiceSeen?.grounds === grounds ? memory.choiceSeen : { grounds, at: now };
  const hasJoined =
    memory.hasJoined || (services?.some((id) => id === "kubelet" || id === "etcd") ?? stage === "running");
  const joinedAt = memory.joinedAt ?? (hasJoined ? now : undefined);
  const refused = memory.refused?.filter(({ until }) => now < until);
  const isLate = memory.isLate ?? hasJoined;
  const seen = { ...memory, configSeen, choiceSeen, hasJoined, joinedAt, isLate };
  const review = same(reviewed?.versions, versions) ? reviewed : undefined;
  return { ...withOrigin(seen, snapshot, now, review), refused: refused?.length ? refused : undefined };
}

/**
 * Talos saves a config from outside STATE just after it activates it, so the two resources count up together. One
 * loaded from STATE is not saved again, which leaves `persistent` a version behind for the rest of the boot.
 */
function withOrigin(
  memory: Memory,
  { stage, config: { active, persistent } }: Snapshot,
  now: number,
  review: ConcurrentWrites | undefined,
): Memory {
  if (memory.configOrigin !== undefined) return memory;
  if (stage === "maintenance") return { ...memory, configOrigin: "outside" };
  if (active === undefined) return memory;
  const isSaved = persistent?.text === active.text;
  const { activeAt = now, savedAt = isSaved ? now : undefined } = memory.firstConfig ?? {};
  const isBehind = isSaved ? persistent.version < active.version : persistent !== undefined && savedAt === undefined;
  if (isBehind || review?.beganUnsaved) return { ...memory, configOrigin: "state" };
  // A staged change lets `persistent` catch up. If we have missed the first versions, the history has to tell.
  if (isSaved && active.version > 1 && review === undefined) return { ...memory, firstConfig: { activeAt, savedAt } };
  // A save that comes later may be the first half of an apply of the same text, whose activation is about to follow.
  const hasWaited = now >= (savedAt ?? memory.configSeen?.at ?? now) + SETTLE_MS;
  const isSure = hasWaited || (savedAt === undefined ? memory.hasJoined : savedAt === activeAt);
  const configOrigin = savedAt === undefined ? "state" : "outside";
  return isSure ? { ...memory, configOrigin } : { ...memory, firstConfig: { activeAt, savedAt } };
}
