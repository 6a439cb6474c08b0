import type { IgnoredSource } from "../../model/metadata.ts";
import { describeRefusal } from "../../model/result.ts";
import type { SourceKind } from "../../model/source-kinds.ts";
import { isPushed, SOURCE_KINDS, traitsOf } from "../../model/source-kinds.ts";
import { type SourceStatus, type SourceStatuses, sourceStatus } from "../../model/source-status.ts";
import type { Facts } from "../observe/facts.ts";

type Known = Pick<Facts, "inputs" | "metadata" | "isWithheld">;

/** Every kind of source, in the order of the search, with what was found there or why it was not read. */
export function sourceStatusesOf(known: Known): SourceStatuses {
  const kinds = new Set([...(known.inputs.node.settings.sources ?? []), ...SOURCE_KINDS]);
  return Object.fromEntries([...kinds].map((kind) => [kind, statusOfKind(kind, known)]));
}

function statusOfKind(kind: SourceKind, { inputs, metadata, isWithheld }: Known): SourceStatus {
  const { sources: allowed } = inputs.node.settings;
  const notRead = (why: string) => sourceStatus("not-read", why);
  if (allowed !== undefined && !allowed.includes(kind)) return notRead("GUEST_AGENT_SOURCES leaves it out");

  const inUse = metadata?.intent?.source;
  const unlessOverruled = (status: SourceStatus) =>
    status.state !== "found" || inUse?.kind === kind || isWithheld
      ? status
      : sourceStatus("passed-over", `${status.detail} gives way to ${inUse?.origin ?? "the customization on record"}`);
  if (isPushed(kind)) {
    const { intent, refusal } = inputs.pushed ?? {};
    if (refusal !== undefined) return sourceStatus("refused", describeRefusal(refusal));
    return intent ? unlessOverruled(sourceStatus("found", intent.source.origin)) : sourceStatus("absent");
  }

  if (metadata === undefined) return notRead("the search has not ended yet");
  if (metadata.kinds.length === 0) return notRead("pods may be running, so there is no search in this boot");
  const searched = isPushed(inUse?.kind) ? inputs.metadata : metadata;
  const status = searched?.sources?.[kind];
  if (status !== undefined) return unlessOverruled(status);
  return notRead("it was ruled out when the search was made");
}

export function ignoredWarning({ kind, origin }: IgnoredSource): string {
  return traitsOf(kind).writer === "pod"
    ? `${origin} is ignored, as a pod may have written it: shut the VM down, change the metadata while it is off, and start it`
    : `${origin} is ignored, as it is not the disk on record and a tenant may have written it: attach the metadata as a CD, or see GUEST_AGENT_FOLLOW`;
}

/** The cause of a node without metadata, with the likeliest reason for that if there is one. */
export function noMetadataCause({ inputs, metadata }: Known, outcome = ""): string {
  const { sources: allowed } = inputs.node.settings;
  const narrowed =
    allowed !== undefined &&
    allowed.length < SOURCE_KINDS.length &&
    `GUEST_AGENT_SOURCES is ${allowed.join(",") || "none"}`;
  const why = metadata?.clue ?? narrowed;
  return `no metadata found${outcome}${why ? ` (${why})` : ""}`;
}
