import type { Settings } from "../model/settings.ts";

// The one table of what each holder does. No holder tests the mode, the platform or the phase for itself.

/**
 * - `maintain`: make the holder match the plan.
 * - `freeze`: leave it as it is.
 * - `clear`: take out what is ours.
 */
export type Role = "maintain" | "freeze" | "clear";

export interface Roles {
  /**
   * - `hand-over`: take out what is ours, but leave what the plan keeps as the user's own.
   * - `deliver`: give the node the config from its metadata, and add nothing to it.
   */
  readonly config: "maintain" | "freeze" | "hand-over" | "deliver";
  readonly record: Role;
  /** META's network key, which only the platform `metal` reads. */
  readonly network: Role;
  readonly kernel: Role;
}

/** How far the boot has come with its machine config. */
export type Phase =
  /** Talos may be about to load a config, whose settings come first. */
  | "loading"
  /** There is no config yet, but the node needs its network now: it has a record, or no address at all. */
  | "early"
  /** The same on a member, whose config may yet rule anything new out. */
  | "restoring"
  | "maintenance"
  /** The node's first config forbids what we set up before it. */
  | "overruled"
  /** The config has loaded after we restored the network from the record. */
  | "loaded"
  | "configured";

type Mode = Settings["mode"];
type Row = readonly [
  mode: Mode | "*",
  phase: Phase | "*",
  config: Roles["config"],
  record: Role,
  networkOnMetal: Role,
  networkElsewhere: Role,
  kernelOnMetal: Role,
  kernelElsewhere: Role,
];

/** The first row that fits counts. */
// biome-ignore format: The columns are aligned by hand.
const TABLE: readonly Row[] = [
  //                                                      META's network          the kernel
  // mode         phase          config       record      on metal    elsewhere  on metal  elsewhere
  ["*",           "loading",     "freeze",    "freeze",   "freeze",   "freeze",  "freeze", "freeze"  ],
  ["apply",       "restoring",   "freeze",    "freeze",   "maintain", "clear",   "clear",  "maintain"],
  ["apply",       "*",           "maintain",  "maintain", "maintain", "clear",   "clear",  "maintain"],
  ["keep-config", "restoring",   "freeze",    "freeze",   "maintain", "clear",   "clear",  "maintain"],
  ["keep-config", "maintenance", "deliver",   "maintain", "maintain", "clear",   "clear",  "maintain"],
  ["keep-config", "*",           "freeze",    "maintain", "maintain", "clear",   "clear",  "maintain"],
  ["release",     "restoring",   "freeze",    "freeze",   "freeze",   "freeze",  "clear",  "maintain"],
  ["release",     "*",           "hand-over", "maintain", "clear",    "clear",   "clear",  "maintain"],
  ["report-only", "overruled",   "freeze",    "clear",    "clear",    "clear",   "clear",  "clear"   ],
  ["report-only", "loaded",      "freeze",    "freeze",   "freeze",   "freeze",  "clear",  "clear"   ],
];
const FROZEN: Roles = { config: "freeze", record: "freeze", network: "freeze", kernel: "freeze" };

/** Where no row fits, as for the rest of `report-only`, nothing is written. */
export function rolesOf(mode: Mode, platform: string, phase: Phase): Roles {
  const row = TABLE.find((row) => [mode, "*"].includes(row[0]) && [phase, "*"].includes(row[1]));
  if (row === undefined) return FROZEN;
  const [, , config, record, networkOnMetal, networkElsewhere, kernelOnMetal, kernelElsewhere] = row;
  return platform === "metal"
    ? { config, record, network: networkOnMetal, kernel: kernelOnMetal }
    : { config, record, network: networkElsewhere, kernel: kernelElsewhere };
}

/** What a mode means for the plan, before any holder acts on it. */
export interface Aim {
  /** `essentials`: only what a member cannot do without. */
  readonly wants: "metadata" | "essentials";
  /** False if the config is never written. Its ledger then goes out of date, so every entry counts as the user's. */
  readonly ownsEntries: boolean;
  /** The plan is only shown, so the record does not follow it. */
  readonly isDryRun: boolean;
}

export const AIMS: Readonly<Record<Mode, Aim>> = {
  apply: { wants: "metadata", ownsEntries: true, isDryRun: false },
  "keep-config": { wants: "metadata", ownsEntries: false, isDryRun: false },
  release: { wants: "essentials", ownsEntries: true, isDryRun: false },
  "report-only": { wants: "metadata", ownsEntries: true, isDryRun: true },
};
