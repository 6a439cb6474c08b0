import type { Ip } from "../model/address.ts";
import type { State } from "../model/status.ts";

/** How one attempt to configure the node ended. */
export interface Verdict {
  readonly state: State;
  readonly cause: string;
  readonly warnings?: readonly string[];
  /** The node is still on its way through this boot's first pass. */
  readonly unsettled?: boolean;
  /** When to try again, if nothing else changes. */
  readonly retryMs?: number;
}

/** What the configure flow tells the report flow. */
export interface ConfigureOutcome {
  readonly state: State;
  readonly cause: string;
  readonly source: string | null;
  readonly warnings: readonly string[];
  readonly settled: boolean;
  readonly metadataRefused: boolean;
  /** The static addresses from metadata, best first. */
  readonly addresses: readonly Ip[];
  readonly redact: readonly string[];
}

export const STARTING: ConfigureOutcome = {
  state: "waiting",
  cause: "for the Talos API",
  source: null,
  warnings: [],
  settled: false,
  metadataRefused: false,
  addresses: [],
  redact: [],
};

/** The earliest of several delays. */
export function soonest(...delays: readonly (number | undefined)[]): number | undefined {
  const known = delays.filter((delay) => delay !== undefined);
  return known.length > 0 ? Math.min(...known) : undefined;
}
