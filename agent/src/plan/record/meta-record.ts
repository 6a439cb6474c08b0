import * as v from "valibot";
import { asciiJson } from "../../model/quote.ts";
import { META_KEYS, type MetaKey, type Snapshot } from "../../model/snapshot.ts";
import { isShallow, type NodeRecord, recordSchema } from "./record.ts";

// Anyone can read META in maintenance mode. A NodeRecord holds names and addresses only, never config or user data.

const MARK = "# talos-guest-agent record format ";
const VERSION = 1;

/** Where the record is, or may go. */
export interface RecordSlot {
  /** Undefined if the record cannot be kept. `obstacle` then says why. */
  readonly key?: MetaKey;
  readonly obstacle?: string;
  /** Our value under that key. */
  readonly value?: string;
  /** Undefined if there is no value, or a damaged one. */
  readonly record?: NodeRecord;
}

export function recordValue(record: NodeRecord): string {
  return `${MARK}${VERSION}\n${asciiJson(record)}\n`;
}

export function readRecordSlot(meta: Snapshot["meta"]): RecordSlot {
  if (meta === undefined) return { obstacle: "Talos has not loaded META" };
  const keys = ["record", "spareRecord"] as const;
  const key = keys.find((key) => meta[key]?.startsWith(MARK)) ?? keys.find((key) => !meta[key]);
  if (key === undefined)
    return { obstacle: `the META keys ${META_KEYS.record} and ${META_KEYS.spareRecord} are in use` };
  const value = meta[key] || undefined;
  if (value === undefined) return { key };
  const version = Number.parseInt(value.slice(MARK.length), 10);
  if (version > VERSION) return { obstacle: `META key ${META_KEYS[key]} has format ${version}, from a newer agent` };
  return { key, value, record: version === VERSION ? parseRecord(value.slice(value.indexOf("\n"))) : undefined };
}

function parseRecord(json: string): NodeRecord | undefined {
  try {
    const data: unknown = JSON.parse(json);
    return isShallow(data) ? v.parse(recordSchema(), data, { abortEarly: true }) : undefined;
  } catch {
    return undefined;
  }
}
