import { describeError, errorCode } from "../../model/error.ts";
import type { ProbeResult, SourceKind } from "../../model/metadata.ts";
import { ABSENT } from "../collect.ts";
import { type BlockDevice, listBlockDevices } from "./block-devices.ts";
import { withDevice } from "./device.ts";
import { openVolumes } from "./image/open.ts";
import { combineVolumes, MAX_VOLUMES, readLabelledVolumes, tooManyVolumes } from "./volumes.ts";

/** An empty drive, or a device that was unplugged since it was listed. */
const GONE = ["ENOMEDIUM", "ENOENT", "ENXIO", "ENODEV"];

/** Gives the result for `cdrom` or `disk`. Both come from one scan, since their volumes must agree. */
export type DriveScan = (kind: SourceKind) => ProbeResult;

/** Gives a function that scans the CD-ROMs and disks that `kinds` allows. */
export function openDrives(root: string): (kinds: readonly SourceKind[], signal: AbortSignal) => Promise<DriveScan> {
  // Other disks are opened only once: an open partition would make Talos's installer fail to replace it.
  const unrelated = new Map<string, string>();
  const labelledBefore = new Set<string>();

  async function readDevice(device: BlockDevice, signal: AbortSignal): Promise<ProbeResult[]> {
    const { kind, origin, path, identity, isImage } = device;
    if (identity !== undefined && unrelated.get(path) === identity) return [];
    const results = await withDevice(device, signal, async (read) =>
      readLabelledVolumes(await openVolumes(read, { partitions: isImage }), kind, origin),
    );
    if (results.length > 0) labelledBefore.add(path);
    else labelledBefore.delete(path);
    if (results.length === 0 && identity !== undefined) unrelated.set(path, identity);
    return results;
  }

  return async (kinds, signal) => {
    const volumes: ProbeResult[] = [];
    const present = new Set<SourceKind>();
    const diskFaults: string[] = [];
    for (const device of listBlockDevices(root).filter(({ kind }) => kinds.includes(kind))) {
      const results = await readDevice(device, signal).catch((error: unknown): ProbeResult[] => {
        signal.throwIfAborted();
        if (GONE.includes(errorCode(error) ?? "")) return [];
        const cause = `${device.origin}: ${describeError(error)}`;
        // A disc is most likely the metadata, so nothing else may stand in for it. Most disks are unrelated.
        if (device.kind === "cdrom" || labelledBefore.has(device.path)) return [{ outcome: "unreadable", cause }];
        diskFaults.push(cause);
        return [];
      });
      if (results.length > 0) present.add(device.kind);
      volumes.push(...results);
      if (volumes.length > MAX_VOLUMES) return () => tooManyVolumes(device.origin);
    }
    return (kind) => ({ ...(present.has(kind) ? combineVolumes(volumes, kind) : ABSENT), diskFaults });
  };
}
