import type { ProbeResult, RawMetadata, SourceKind } from "../../model/metadata.ts";
import { conclude, failed, refused } from "../finding.ts";
import { asBuffer } from "../text.ts";
import type { PlacedVolume } from "./image/open.ts";
import { readConfigDrive, readNoCloud } from "./layouts.ts";

/** Each can hold several MiB, and one disk can have hundreds of partitions. */
export const MAX_VOLUMES = 4;

export function tooManyVolumes(source: string): ProbeResult {
  return refused({ source, reason: `more than the limit of ${MAX_VOLUMES} volumes are labelled cidata or config-2` });
}

/** What each volume with a metadata label holds. Volumes with other labels are left out. */
export async function readLabelledVolumes(
  volumes: readonly PlacedVolume[],
  kind: SourceKind,
  medium: string,
): Promise<ProbeResult[]> {
  const looks: ProbeResult[] = [];
  for (const { volume, partition } of volumes) {
    const labels = volume.labels.map((label) => label.toLowerCase());
    const isNoCloud = labels.includes("cidata");
    if (!isNoCloud && !labels.includes("config-2")) continue;
    if (looks.length === MAX_VOLUMES) return [tooManyVolumes(medium)];
    const origin = partition === undefined ? medium : `${medium} (partition ${partition})`;
    try {
      const entries = await volume.list();
      const finding = isNoCloud ? await readNoCloud(entries, origin) : await readConfigDrive(entries, origin);
      const reason = "it is labelled config-2 but has no openstack/latest/meta_data.json";
      looks.push(finding === undefined ? refused({ source: origin, reason }) : conclude(kind, origin, finding));
    } catch (error) {
      looks.push(failed(origin, error));
    }
  }
  return looks;
}

/** A refusal if the volumes do not all hold the same. */
export function findDisagreement(volumes: readonly RawMetadata[]): ProbeResult | undefined {
  const [first, ...others] = volumes;
  if (first === undefined) return undefined;
  for (const other of others) {
    const differing = Object.keys({ ...first.files, ...other.files }).filter((name) => {
      const [ours, theirs] = [first.files[name], other.files[name]];
      return ours === undefined || theirs === undefined || !asBuffer(ours).equals(theirs);
    });
    if (differing.length > 0) {
      const reason = `ambiguous: two metadata volumes disagree in ${differing.join(", ")}; detach one of them`;
      return refused({ source: `${first.origin} and ${other.origin}`, reason });
    }
  }
  return undefined;
}
