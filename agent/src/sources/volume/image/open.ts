import { AgentError } from "../../../model/error.ts";
import { openFat } from "./fat.ts";
import { openIso9660 } from "./iso9660.ts";
import { listPartitions } from "./partitions.ts";
import type { ReadAt, Volume } from "./volume.ts";

export interface PlacedVolume {
  readonly volume: Volume;
  /** Absent for a volume that fills the medium. */
  readonly partition?: number;
}

/** Bounds the time that a medium can take. A sound one needs a few dozen. */
const MAX_READS = 4096;

/** The volume that fills a medium, if it is ISO9660 or FAT, and with `partitions` those of a disk image too. */
export async function openVolumes(medium: ReadAt, { partitions }: { partitions: boolean }): Promise<PlacedVolume[]> {
  const read = counted(medium);
  const whole = await openVolume(read);
  const volumes: PlacedVolume[] = whole === undefined ? [] : [{ volume: whole }];
  for (const { number, offset, size } of partitions ? await listPartitions(read) : []) {
    const volume = await openVolume(async (at, length) =>
      at >= size ? new Uint8Array() : read(offset + at, Math.min(length, size - at)),
    );
    if (volume !== undefined) volumes.push({ volume, partition: number });
  }
  return volumes;
}

async function openVolume(read: ReadAt): Promise<Volume | undefined> {
  // FAT first: formatting an old ISO as FAT can leave the ISO's descriptor in place, while the reverse wipes sector 0.
  return (await openFat(read)) ?? openIso9660(read);
}

function counted(read: ReadAt): ReadAt {
  let reads = 0;
  return async (offset, length) => {
    if (++reads <= MAX_READS) return read(offset, length);
    throw new AgentError("refused", `the volume is too scattered: it takes more than the limit of ${MAX_READS} reads`);
  };
}
