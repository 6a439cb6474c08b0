import { openFat } from "./fat.ts";
import { openIso9660 } from "./iso9660.ts";
import { listPartitions } from "./partitions.ts";
import type { ReadAt, Volume } from "./volume.ts";

export interface PlacedVolume {
  readonly volume: Volume;
  /** Absent for a volume that fills the medium. */
  readonly partition?: number;
}

/** Undefined unless the medium is ISO9660 or FAT. */
export async function openVolume(read: ReadAt): Promise<Volume | undefined> {
  // FAT first: formatting an old ISO as FAT can leave the ISO's descriptor in place, while the reverse wipes sector 0.
  return (await openFat(read)) ?? openIso9660(read);
}

/** The volumes of a disk image: the whole of it, and each partition. */
export async function openImage(read: ReadAt): Promise<PlacedVolume[]> {
  const whole = await openVolume(read);
  const volumes: PlacedVolume[] = whole === undefined ? [] : [{ volume: whole }];
  for (const { number, offset, size } of await listPartitions(read)) {
    const volume = await openVolume(async (at, length) =>
      at >= size ? new Uint8Array() : read(offset + at, Math.min(length, size - at)),
    );
    if (volume !== undefined) volumes.push({ volume, partition: number });
  }
  return volumes;
}
