import { openImage, openVolume } from "../media/open.ts";
import type { ReadAt } from "../media/volume.ts";
import type { Look, SourceKind } from "../model/metadata.ts";
import { type BlockDevice, listBlockDevices } from "./block-devices.ts";
import { withDevice } from "./device.ts";
import { ABSENT, errorCode, failed } from "./finding.ts";
import { substanceOf } from "./substance.ts";
import { findDisagreement, readLabelledVolumes } from "./volumes.ts";

const DEVICE_TIMEOUT_MS = 5000;
/** An empty drive, or a device that was unplugged since it was listed. */
const GONE = ["ENOMEDIUM", "ENOENT", "ENXIO", "ENODEV"];

interface Probe {
  readonly kind: SourceKind;
  readonly look: Look;
  /** False for a device that failed before its label was seen. */
  readonly isLabelled: boolean;
}

/** Reads the CD-ROMs and disks that `kinds` allows, and gives each of the two kinds its outcome. */
export type ReadDrives = (kinds: readonly SourceKind[], signal: AbortSignal) => Promise<(kind: SourceKind) => Look>;

export function openDrives(root: string): ReadDrives {
  // Other disks are opened only once: an open partition would make Talos's installer fail to replace it.
  const unrelated = new Map<string, string>();

  async function probe(device: BlockDevice, signal: AbortSignal): Promise<Probe[]> {
    const { kind, path, identity } = device;
    if (identity !== undefined && unrelated.get(path) === identity) return [];
    try {
      const looks = await withDevice(path, DEVICE_TIMEOUT_MS, signal, (read) => readDevice(device, read));
      if (looks.length === 0 && identity !== undefined) unrelated.set(path, identity);
      return looks.map((look) => ({ kind, look, isLabelled: true }));
    } catch (error) {
      signal.throwIfAborted();
      return GONE.includes(errorCode(error) ?? "")
        ? []
        : [{ kind, look: failed(device.origin, error), isLabelled: false }];
    }
  }

  return async (kinds, signal) => {
    const probes: Probe[] = [];
    for (const device of listBlockDevices(root)) {
      if (kinds.includes(device.kind)) probes.push(...(await probe(device, signal)));
    }
    return (kind) => judge(probes, kind);
  };
}

async function readDevice({ kind, origin, isImage }: BlockDevice, read: ReadAt): Promise<Look[]> {
  if (isImage) return readLabelledVolumes(await openImage(read), kind, origin);
  const volume = await openVolume(read);
  return volume === undefined ? [] : readLabelledVolumes([{ volume }], kind, origin);
}

function judge(probes: readonly Probe[], kind: SourceKind): Look {
  const ofKind = probes.filter((probe) => probe.kind === kind);
  const hasMetadata = ({ look }: Probe) => look.outcome === "found" && substanceOf(look.raw) === "metadata";
  const hasExtras = ({ look }: Probe) => look.outcome === "found" && substanceOf(look.raw) === "extras";
  const isFailure = ({ look }: Probe) => look.outcome === "refused" || look.outcome === "unreadable";
  // An unknown device that fails blocks lower sources, but not a good volume of its own kind.
  const best = ofKind.find(hasMetadata) ?? ofKind.find(isFailure) ?? ofKind.find(hasExtras);
  if (best === undefined || isFailure(best)) return best?.look ?? ABSENT;
  // A labelled volume that cannot be read might disagree.
  const broken = probes.find((probe) => probe.isLabelled && isFailure(probe));
  const rivals = probes.filter(probes.some(hasMetadata) ? hasMetadata : hasExtras);
  return (
    broken?.look ??
    findDisagreement(rivals.flatMap(({ look }) => (look.outcome === "found" ? [look.raw] : []))) ??
    best.look
  );
}
