import type { BondOptions } from "../../model/intent.ts";

/** The options that Talos accepts for the bond's mode. The kernel ignores the others; Talos refuses the whole config. */
export function acceptedBondOptions(given: BondOptions): { readonly options: BondOptions; readonly dropped: string[] } {
  const mode = given.mode ?? "balance-rr";
  const miimon = given.miimon ?? 0;
  const withoutArp = ["802.3ad", "balance-alb", "balance-tlb"].includes(mode);
  const unusable: Partial<Record<string, boolean>> = {
    lacpRate: mode !== "802.3ad",
    arpInterval: withoutArp,
    arpValidate: withoutArp,
    packetsPerSlave: mode !== "balance-rr",
    updelay: miimon === 0,
    downdelay: miimon === 0,
  };
  // The kernel rounds the delays down to a multiple of the monitoring interval.
  const rounded = (delay: number | undefined) => (delay && miimon ? delay - (delay % miimon) : delay);
  const entries = Object.entries({
    ...given,
    mode,
    updelay: rounded(given.updelay),
    downdelay: rounded(given.downdelay),
  });
  return {
    options: Object.fromEntries(entries.filter(([key, value]) => value !== undefined && !unusable[key])),
    dropped: entries.filter(([key, value]) => value && unusable[key]).map(([key]) => key),
  };
}
