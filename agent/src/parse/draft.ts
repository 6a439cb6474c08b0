import { LIMITS } from "../model/limits.ts";
import type { RawMetadata, UserData } from "../model/metadata.ts";
import type { Result } from "../model/result.ts";
import { type Field, fail, type Notes, placeOf, textOf } from "./document/field.ts";
import { unwrap } from "./document/refused.ts";
import { MetadataFile } from "./metadata-file.ts";
import type { NetworkDraft } from "./network/network.ts";

/** Removes base64 and gzip from a value. With no `encoding`, it finds out which were used. */
export type DecodeValue = (
  value: Uint8Array,
  encoding: string | undefined,
  source: string,
  limit: number,
) => Result<Uint8Array>;

/**
 * What a source holds, from least to most:
 * - `nothing`: only what is meant for others, such as a Talos config or another product's vApp properties.
 * - `name`: a host name or a `#cloud-config` alone, which counts only if no source has metadata.
 * - `metadata`: a description of the machine, which ends the search.
 */
export const CONTENTS = ["nothing", "name", "metadata"] as const;
export type Content = (typeof CONTENTS)[number];

/** What the files of one source have said so far. The dialects fill it in, and it then becomes the Intent. */
export interface IntentDraft {
  readonly raw: RawMetadata;
  readonly decodeValue: DecodeValue;
  readonly notes: Notes;
  readonly network: NetworkDraft;
  content: Content;
  /** A file that is wholly a network config was read, so one inside the instance metadata has no effect. */
  hasNetworkFile?: boolean;
  instanceId?: string;
  hostname?: string;
  isNamedByUserData?: boolean;
  redact: string[];
  userData?: Uint8Array;
  /** Takes the place of `userData` in the search for a machine config. */
  forTalos?: UserData;
}

export function raiseContent(draft: IntentDraft, content: Content): void {
  if (CONTENTS.indexOf(content) > CONTENTS.indexOf(draft.content)) draft.content = content;
}

/** Opens a file that is carried, perhaps encoded, in the value of a field. */
export function openEmbedded(draft: IntentDraft, field: Field, encoding: Field | undefined): MetadataFile {
  const source = `${field.input.source}: ${placeOf(field).field}`;
  if (typeof field.value !== "string") fail(field, "expected text");
  const value = new TextEncoder().encode(field.value);
  return new MetadataFile(
    unwrap(draft.decodeValue(value, encoding && textOf(encoding), source, LIMITS.metadataBytes)),
    source,
    draft.notes,
  );
}
