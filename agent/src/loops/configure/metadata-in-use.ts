import { matchLinks } from "../../match/match-links.ts";
import type { MatchedIntent } from "../../model/intent.ts";
import { describeRefusal } from "../../model/result.ts";
import { nicsOf, type Snapshot } from "../../model/snapshot.ts";
import type { AcceptedLook } from "../boot-memory.ts";
import type { Verdict } from "../outcome.ts";

/** After this long a missing NIC counts as an error. It is still taken when it comes. */
const NIC_PATIENCE_MS = 45_000;

export interface MetadataInUse {
  readonly intent?: MatchedIntent;
  /** Why there is metadata but no intent. */
  readonly trouble?: Verdict;
  readonly warnings: readonly string[];
}

/** Ties the accepted metadata to the NICs that are there now. `ageMs` counts from the agent's first start in this boot. */
export function metadataInUse(
  look: AcceptedLook | undefined,
  snapshot: Snapshot,
  isVm: boolean,
  ageMs: number,
): MetadataInUse {
  if (look === undefined)
    return { trouble: { state: "waiting", cause: "for the metadata sources", unsettled: true }, warnings: [] };
  if (look.refusal) return { trouble: { state: "refused", cause: describeRefusal(look.refusal) }, warnings: [] };
  if (look.intent === undefined) {
    return { trouble: look.unreadable ? { state: "degraded", cause: look.unreadable } : undefined, warnings: [] };
  }
  const warnings = platformWarnings(look.intent.source.kind, snapshot, isVm);
  const matched = matchLinks(look.intent, nicsOf(snapshot.links));
  if (matched.ok) return { intent: matched.value, warnings: [...matched.value.warnings, ...warnings] };
  const cause = describeRefusal(matched.refusal);
  const retryMs = NIC_PATIENCE_MS - ageMs;
  const isLate = matched.refusal.awaitsLink && retryMs > 0;
  return {
    trouble: isLate ? { state: "waiting", cause, unsettled: true, retryMs } : { state: "refused", cause },
    warnings,
  };
}

function platformWarnings(source: string, { platform, links }: Snapshot, isVm: boolean): string[] {
  const virtual =
    isVm ||
    ["guestinfo", "ovf", "fw_cfg"].includes(source) ||
    links.some(({ driver }) => /^(?:virtio|vmxnet)/.test(driver ?? ""));
  if (platform !== "metal" || !virtual) return [];
  return [
    "Talos booted as platform metal on a VM that has metadata: the installer image is probably for the wrong platform",
  ];
}
