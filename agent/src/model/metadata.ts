import type { Intent } from "./intent.ts";
import type { Refusal } from "./result.ts";

/** Every kind of source, in the default order of precedence. */
export const SOURCE_KINDS = ["guestinfo", "ovf", "cdrom", "disk", "fw_cfg", "smbios", "cmdline"] as const;
export type SourceKind = (typeof SOURCE_KINDS)[number];

/** What a source holds, with its transport encoding removed but not yet interpreted. */
export interface RawMetadata {
  readonly kind: SourceKind;
  /** Where it was found, for messages: `guestinfo.metadata`, `/dev/sr0`. */
  readonly origin: string;
  /** Contents by their conventional names, such as `metadata`, `network-config` or `network_data.json`. */
  readonly files: Readonly<Record<string, Uint8Array>>;
  readonly warnings?: readonly string[];
}

/** The outcome of probing the machine once. */
export type ProbeResult =
  | { readonly outcome: "found"; readonly raw: RawMetadata }
  | { readonly outcome: "absent" }
  /** A source exists but I/O failed; a later look may succeed. */
  | { readonly outcome: "unreadable"; readonly cause: string }
  /** A source is damaged, past a limit or ambiguous. */
  | { readonly outcome: "refused"; readonly refusal: Refusal };

/** What a search of the sources gave. With none of `intent`, `refusal` and `unreadable`, there is no metadata. */
export interface SearchResult {
  readonly intent?: Intent;
  /** Secret: it may hold a machine config. The same object for as long as the source's bytes stay the same. */
  readonly userData?: Uint8Array;
  readonly refusal?: Refusal;
  /** Why a source could not be read. A later search may succeed. */
  readonly unreadable?: string;
}

/** Searches `kinds` in order. Never rejects unless aborted. */
export type Search = (kinds: readonly SourceKind[], signal: AbortSignal) => Promise<SearchResult>;
