import { describeError, errorCode } from "../../model/error.ts";
import type { ProbeResult, SourceKind } from "../../model/metadata.ts";
import { ABSENT } from "../finding.ts";
import { substanceOf } from "../substance.ts";
import { type BlockDevice, listBlockDevices } from "./block-devices.ts";
import { withDevice } from "./device.ts";
import { openVolumes } from "./image/open.ts";
import { findDisagreement, MAX_VOLUMES, readLabelledVolumes, tooManyVolumes } from "./volumes.ts";

/** An empty drive, or a device that was unplugged since it was listed. */
const GONE = ["ENOMEDIUM", "ENOENT", "ENXIO", "ENODEV"];

/** What a volume with a metadata label holds. */
interface Labelled {
  readonly kind: SourceKind;
  readonly look: ProbeResult;
}

export interface Drives {
  lookOf(kind: SourceKind): ProbeResult;
  /** Why some devices could not be read. Most are unrelated disks, so they do not stop the search. */
  readonly faults: readonly string[];
}

/** Gives a function that reads the CD-ROMs and disks that `kinds` allows. */
export function openDrives(root: string): (kinds: readonly SourceKind[], signal: AbortSignal) => Promise<Drives> {
  // Other disks are opened only once: an open partition would make Talos's installer fail to replace it.
  const unrelated = new Map<string, string>();

  async function probe(device: BlockDevice, signal: AbortSignal): Promise<ProbeResult[]> {
    const { kind, origin, path, identity, isImage } = device;
    if (identity !== undefined && unrelated.get(path) === identity) return [];
    const looks = await withDevice(device, signal, async (read) =>
      readLabelledVolumes(await openVolumes(read, { partitions: isImage }), kind, origin),
    );
    if (looks.length === 0 && identity !== undefined) unrelated.set(path, identity);
    return looks;
  }

  return async (kinds, signal) => {
    const volumes: Labelled[] = [];
    const faults: string[] = [];
    for (const device of listBlockDevices(root).filter(({ kind }) => kinds.includes(kind))) {
      try {
        for (const look of await probe(device, signal)) volumes.push({ kind: device.kind, look });
      } catch (error) {
        signal.throwIfAborted();
        if (!GONE.includes(errorCode(error) ?? "")) faults.push(`${device.origin}: ${describeError(error)}`);
      }
      if (volumes.length > MAX_VOLUMES) return { lookOf: () => tooManyVolumes(device.origin), faults };
    }
    return { lookOf: (kind) => judge(volumes, kind), faults };
  };
}

function judge(volumes: readonly Labelled[], kind: SourceKind): ProbeResult {
  const looks = volumes.map(({ look }) => look);
  if (!volumes.some((volume) => volume.kind === kind)) return ABSENT;
  // A labelled volume that cannot be read might disagree.
  const broken = looks.find(({ outcome }) => outcome === "refused" || outcome === "unreadable");
  if (broken !== undefined) return broken;
  const found = looks.flatMap((look) => (look.outcome === "found" ? [look.raw] : []));
  const withMetadata = found.filter((raw) => substanceOf(raw) === "metadata");
  const rivals = withMetadata.length > 0 ? withMetadata : found.filter((raw) => substanceOf(raw) === "extras");
  const raw = rivals.find((rival) => rival.kind === kind);
  return raw === undefined ? ABSENT : (findDisagreement(rivals) ?? { outcome: "found", raw });
}
