import type { PassedOver } from "../../model/metadata.ts";
import { quote } from "../../model/quote.ts";
import type { PlacedVolume } from "./image/open.ts";
import type { Volume } from "./image/volume.ts";
import { NOCLOUD_FILES } from "./layouts.ts";
import { findEntry } from "./names.ts";
import { MAX_VOLUMES, originOf } from "./volumes.ts";

/** Says why the volumes of a medium, none of which has a metadata label, do not count. */
export async function describeUnlabelled(volumes: readonly PlacedVolume[], medium: string): Promise<PassedOver[]> {
  const described: PassedOver[] = [];
  for (const placed of volumes.slice(0, MAX_VOLUMES)) {
    const [label] = placed.volume.labels;
    const origin = originOf(placed, medium);
    const state = label ? `is labelled ${quote(label)}` : "has no label";
    const seed = await seedIn(placed.volume);
    described.push(
      seed === undefined
        ? { reason: `${origin} ${state}` }
        : { reason: `${origin} has ${seed.name} but ${state}: label it ${seed.label}`, isClue: true },
    );
  }
  return described;
}

/** The name by which a volume shows that it was meant as metadata. No file is read. */
async function seedIn(volume: Volume): Promise<{ readonly name: string; readonly label: string } | undefined> {
  try {
    const entries = await volume.list();
    if (findEntry(entries, "folder", "openstack")) return { name: "openstack/", label: "config-2" };
    const name = NOCLOUD_FILES.find((file) => findEntry(entries, "file", file));
    return name && { name, label: "cidata" };
  } catch {
    // Damage to someone else's volume is not the agent's business, and must not end the search.
    return undefined;
  }
}
