import type { BondOptions } from "../../model/intent.ts";
import { type Field, lastEntriesOf, textOf } from "../document/field.ts";
import { readSection } from "../document/section.ts";
import { repeated } from "../document/tree.ts";
import { booleanOf, choiceOf, failValue, integerOf, UINT32_MAX } from "../document/values.ts";
import { BOND, BRIDGE } from "./keys.ts";

// Each list is in the order of the kernel's numbers (Documentation/networking/bonding.rst), which metadata may use.
const MODES = ["balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb"];
const HASH_POLICIES = ["layer2", "layer3+4", "layer2+3", "encap2+3", "encap3+4"];

export function readBondOptions(parameters: Field | undefined): BondOptions {
  const given = readSection(withoutPrefix(parameters, /^bond[-_]/i), BOND);
  const allActive = booleanOf(given["all-members-active"] ?? given["all-slaves-active"]);
  const notifications =
    given["gratuitous-arp"] ?? given["gratuitious-arp"] ?? given["num-grat-arp"] ?? given["num-unsol-na"];
  const learning = given["learn-packet-interval"] ?? given["lp-interval"];
  return {
    mode: named(given.mode, MODES),
    miimon: milliseconds(given["mii-monitor-interval"] ?? given.miimon),
    updelay: milliseconds(given["up-delay"] ?? given.updelay),
    downdelay: milliseconds(given["down-delay"] ?? given.downdelay),
    lacpRate: named(given["lacp-rate"], ["slow", "fast"]),
    xmitHashPolicy: named(given["transmit-hash-policy"] ?? given["xmit-hash-policy"], HASH_POLICIES),
    adSelect: named(given["ad-select"], ["stable", "bandwidth", "count"]),
    minLinks: count(given["min-links"]),
    arpInterval: milliseconds(given["arp-interval"]),
    arpValidate: named(given["arp-validate"], ["none", "active", "backup", "all"]),
    arpAllTargets: named(given["arp-all-targets"], ["any", "all"]),
    primaryReselect: named(given["primary-reselect-policy"] ?? given["primary-reselect"], [
      "always",
      "better",
      "failure",
    ]),
    failOverMac: named(given["fail-over-mac-policy"] ?? given["fail-over-mac"], ["none", "active", "follow"]),
    allSlavesActive: allActive === undefined ? undefined : Number(allActive),
    numPeerNotif: count(notifications, 255),
    packetsPerSlave: count(given["packets-per-member"] ?? given["packets-per-slave"], 65_535),
    resendIgmp: count(given["resend-igmp"], 255),
    lpInterval: count(learning && { ...learning, value: textOf(learning).replace(/s$/i, "") }),
  };
}

/** Whether the bridge runs the spanning tree protocol, if the parameters say. */
export function readBridgeStp(parameters: Field | undefined): boolean | undefined {
  return booleanOf(readSection(withoutPrefix(parameters, /^bridge[-_]/i), BRIDGE).stp);
}

function withoutPrefix(parameters: Field | undefined, prefix: RegExp): Field | undefined {
  if (parameters === undefined) return undefined;
  const value = new Map<string, Field>();
  for (const entry of lastEntriesOf(parameters)) {
    const key = entry.key.replace(prefix, "");
    value.set(key, repeated(value.get(key), entry));
  }
  return { ...parameters, value };
}

function named(field: Field | undefined, names: readonly string[]): string | undefined {
  return field && ((/^\d$/.test(textOf(field)) ? names[Number(textOf(field))] : undefined) ?? choiceOf(field, names));
}

function count(field: Field | undefined, most?: number): number | undefined {
  return field && integerOf(field, 0, most);
}

function milliseconds(field: Field | undefined): number | undefined {
  if (field === undefined) return undefined;
  const [, amount, unit = "ms"] = /^(\d+(?:\.\d+)?) ?(ms|s)?$/.exec(textOf(field).toLowerCase()) ?? [];
  const time = Math.round(Number(amount) * (unit === "s" ? 1000 : 1));
  return time <= UINT32_MAX ? time : failValue(field, "a time such as 100, 100ms or 1s");
}
