import { AgentError, describeError } from "../model/error.ts";
import { LIMITS } from "../model/limits.ts";
import type { ProbeResult, SourceKind } from "../model/metadata.ts";
import { describeRefusal, type Refusal, type Result } from "../model/result.ts";
import { inflateIfGzip, isPastLimit, peekValue, tooLarge } from "./decode.ts";
import { isBlank } from "./text.ts";

export const ABSENT: ProbeResult = { outcome: "absent" };

export function refused(refusal: Refusal): ProbeResult {
  return { outcome: "refused", refusal };
}

/** Damage is a refusal, since it will not pass; any other failure may. */
export function failed(source: string, error: unknown): ProbeResult {
  if (error instanceof AgentError && error.code === "refused") return refused({ source, reason: error.message });
  return { outcome: "unreadable", cause: `${source}: ${describeError(error)}` };
}

export function withWarnings(look: ProbeResult, warnings: readonly string[]): ProbeResult {
  if (look.outcome !== "found" || warnings.length === 0) return look;
  return { outcome: "found", raw: { ...look.raw, warnings: [...(look.raw.warnings ?? []), ...warnings] } };
}

export function sizeLimit(name: string): number {
  return name === "user-data" ? LIMITS.userDataBytes : LIMITS.metadataBytes;
}

export function isCloudConfig(userData: Uint8Array): boolean {
  return /^(## *template:.*\s+)?#\s*cloud-config/i.test(peekValue(userData));
}

/** A source's files, as they are gathered. */
export interface Finding {
  readonly files: Record<string, Uint8Array>;
  readonly warnings: string[];
  refusal?: Refusal;
}

export function emptyFinding(): Finding {
  return { files: {}, warnings: [] };
}

/** Adds the outcome of decoding `stored`. A blank file is an absent one. */
export function addDecoded(finding: Finding, name: string, stored: Uint8Array, decoded: Result<Uint8Array>): void {
  if (decoded.ok) {
    if (!isBlank(decoded.value)) finding.files[name] = decoded.value;
  } else if (name === "user-data" && !isPastLimit(decoded.refusal) && !isCloudConfig(stored)) {
    // Only a #cloud-config means anything to the agent. Damage to other user data must not cost the node its address.
    finding.warnings.push(`user data is ignored: ${describeRefusal(decoded.refusal)}`);
  } else {
    finding.refusal ??= decoded.refusal;
  }
}

/** Adds a file that is stored plain or gzipped. It was read up to one byte past its limit. */
export function addFile(finding: Finding, name: string, stored: Uint8Array, source: string): void {
  const limit = sizeLimit(name);
  addDecoded(
    finding,
    name,
    stored,
    stored.length > limit ? tooLarge(source, limit) : inflateIfGzip(stored, source, limit),
  );
}

export function conclude(kind: SourceKind, origin: string, { files, warnings, refusal }: Finding): ProbeResult {
  if (refusal !== undefined) return refused(refusal);
  if (Object.keys(files).length === 0) return ABSENT;
  return withWarnings({ outcome: "found", raw: { kind, origin, files } }, warnings);
}
