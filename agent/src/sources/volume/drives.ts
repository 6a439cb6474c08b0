import { describeError, errorCode } from "../../model/error.ts";
import type { PassedOver, ProbeResult } from "../../model/metadata.ts";
import type { SourceKind } from "../../model/source-kinds.ts";
import { ABSENT } from "../collect.ts";
import { type BlockDevice, listBlockDevices } from "./block-devices.ts";
import { openDevices } from "./device.ts";
import { openVolumes } from "./image/open.ts";
import type { ReadAt } from "./image/volume.ts";
import { describeUnlabelled } from "./passed-over.ts";
import { combineVolumes, MAX_VOLUMES, readLabelledVolumes, tooManyVolumes } from "./volumes.ts";

/** An empty drive, or a device that was unplugged since it was listed. */
const GONE = ["ENOMEDIUM", "ENOENT", "ENXIO", "ENODEV"];

/** Gives the result for `cdrom` or `disk`. Both come from one scan, since their volumes must agree. */
export type DriveScan = (kind: SourceKind) => ProbeResult;

/** What one device holds. */
interface Contents {
  /** One for each volume with a metadata label. */
  readonly results: readonly ProbeResult[];
  readonly passedOver?: readonly PassedOver[];
}

async function readContents({ kind, origin, isImage }: BlockDevice, read: ReadAt): Promise<Contents> {
  const volumes = await openVolumes(read, { partitions: isImage });
  const results = await readLabelledVolumes(volumes, kind, origin);
  if (results.some(({ outcome }) => outcome !== "absent")) return { results };
  if (results.length > 0) {
    const reason = `${origin} has a metadata label, but its files are missing or empty`;
    return { results, passedOver: [{ reason, isClue: true }] };
  }
  if (volumes.length > 0) return { results, passedOver: await describeUnlabelled(volumes, origin) };
  // A disk of another format is the rule, and a disc of one is worth a word.
  const hasDisc = kind === "cdrom" && (await read(0, 1)).length > 0;
  return { results, passedOver: hasDisc ? [{ reason: `${origin} is neither ISO9660 nor FAT` }] : [] };
}

/** Gives a function that scans the CD-ROMs and disks that `kinds` allows. */
export function openDrives(
  root: string,
): (kinds: readonly SourceKind[], signal: AbortSignal, onlyDisk?: string | null) => Promise<DriveScan> {
  // Other disks are opened only once: an open partition would make Talos's installer fail to replace it.
  const unrelated = new Map<string, { readonly identity: string; readonly contents: Contents }>();
  const labelledBefore = new Set<string>();
  const withDevice = openDevices();

  async function readDevice(device: BlockDevice, signal: AbortSignal): Promise<Contents> {
    const { path, identity } = device;
    const known = unrelated.get(path);
    if (known !== undefined && known.identity === identity) return known.contents;
    const contents = await withDevice(device, signal, (read) => readContents(device, read));
    const { results } = contents;
    if (results.length > 0) labelledBefore.add(path);
    else labelledBefore.delete(path);
    if (results.length === 0 && identity !== undefined) unrelated.set(path, { identity, contents });
    return contents;
  }

  return async (kinds, signal, onlyDisk) => {
    const otherDisks: string[] = [];
    const volumes: ProbeResult[] = [];
    const present = new Set<SourceKind>();
    const diskFaults: string[] = [];
    const passed = new Map<SourceKind, PassedOver[]>();
    for (const device of listBlockDevices(root).filter(({ kind }) => kinds.includes(kind))) {
      const mayCount = device.kind === "cdrom" || onlyDisk === undefined || device.lastingId === onlyDisk;
      const { results, passedOver = [] } = await readDevice(device, signal).catch((error: unknown): Contents => {
        signal.throwIfAborted();
        if (!mayCount || GONE.includes(errorCode(error) ?? "")) return { results: [] };
        const cause = `${device.origin}: ${describeError(error)}`;
        // A disc is most likely the metadata, so nothing else may stand in for it. Most disks are unrelated.
        if (device.kind === "cdrom" || labelledBefore.has(device.path))
          return { results: [{ outcome: "unreadable", cause }] };
        diskFaults.push(cause);
        return { results: [] };
      });
      if (!mayCount) {
        if (results.some(({ outcome }) => outcome !== "absent")) otherDisks.push(device.origin);
        continue;
      }
      passed.set(device.kind, [...(passed.get(device.kind) ?? []), ...passedOver]);
      if (results.length > 0) present.add(device.kind);
      volumes.push(...results.map((result) => withLastingId(result, device)));
      if (volumes.length > MAX_VOLUMES) return () => tooManyVolumes(device.origin);
    }
    return (kind) => ({
      ...(present.has(kind) ? combineVolumes(volumes, kind) : ABSENT),
      diskFaults,
      ...(kind === "disk" && otherDisks.length > 0 && { otherDisks }),
      passedOver: passed.get(kind),
    });
  };
}

function withLastingId(result: ProbeResult, { kind, lastingId }: BlockDevice): ProbeResult {
  return result.outcome === "found" && kind === "disk"
    ? { ...result, raw: { ...result.raw, device: lastingId } }
    : result;
}
