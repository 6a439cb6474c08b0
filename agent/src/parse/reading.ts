import { LIMITS } from "../model/limits.ts";
import type { Result } from "../model/result.ts";
import { type Field, fail, type Input, type Notes, placeOf, textOf } from "./document/field.ts";
import { Refused, unwrap } from "./document/refused.ts";
import { decodeMetadataText } from "./document/text.ts";
import type { Network } from "./network/network.ts";

/** Removes base64 and gzip from a value. With no `encoding`, it finds out which were used. */
export type DecodeValue = (
  value: Uint8Array,
  encoding: string | undefined,
  source: string,
  limit: number,
) => Result<Uint8Array>;

/** All that one source has said so far. */
export interface Reading {
  readonly decodeValue: DecodeValue;
  readonly notes: Notes;
  readonly network: Network;
  instanceId?: string;
  hostname?: string;
  redact: string[];
  userData?: Uint8Array;
}

/** The text of a metadata file. */
export interface TextFile {
  readonly text: string;
  readonly input: Input;
}

export function openText(bytes: Uint8Array, source: string, notes: Notes, limit = LIMITS.metadataBytes): TextFile {
  if (bytes.length > limit) throw new Refused({ source, reason: `it is past the limit of ${limit / 2 ** 20} MiB` });
  return { text: unwrap(decodeMetadataText(bytes, source)), input: { source, notes } };
}

/** Opens a file that is carried, perhaps encoded, in the value of a field. */
export function openEmbedded(reading: Reading, field: Field, encoding: Field | undefined): TextFile {
  const source = `${field.input.source}: ${placeOf(field).field}`;
  if (typeof field.value !== "string") fail(field, "expected text");
  const value = new TextEncoder().encode(field.value);
  return openText(
    unwrap(reading.decodeValue(value, encoding && textOf(encoding), source, LIMITS.metadataBytes)),
    source,
    reading.notes,
  );
}
