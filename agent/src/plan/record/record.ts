import * as v from "valibot";
import type { Mac } from "../../model/address.ts";
import { type Ip, parseCidr, parseIp } from "../../model/address.ts";
import type { Nic } from "../../model/intent.ts";
import { linkKeys } from "../../model/link-graph.ts";
import type { Settings } from "../../model/settings.ts";
import type { SourceKind } from "../../model/source-kinds.ts";
import { SOURCE_KINDS } from "../../model/source-kinds.ts";
import type { Digests, DigestsByKind } from "../../model/trust.ts";
import type { Wanted } from "../../model/wanted.ts";

export interface RecordedNic extends Nic {
  /** Its driver gives no permanent MAC, so Talos has to find it by its current one. */
  readonly lacksPermanentMac?: boolean;
}

/** What a member joined with, as Talos showed it and whoever gave it. */
export interface Membership {
  /** Undefined until the kubelet has run beside this agent. */
  readonly hostname?: string;
  /** The user's config gave that name, so the membership follows when they change it. */
  readonly isUsersName?: boolean;
  readonly nodeIps: readonly Ip[];
  /** The node was set up without the agent, and no metadata has stated a network for it since. */
  readonly isAdopted?: boolean;
}

/** What the agent knows of a machine. It is kept in META. */
export interface NodeRecord {
  /** The SMBIOS UUID. */
  readonly uuid?: string;
  /** The NICs that the machine has had. */
  readonly nics: readonly RecordedNic[];
  /**
   * `unconfirmed`: Talos had yet to show whether STATE has a config. Undefined in a record of format 1 and in a ledger,
   * which are a member's if STATE has one.
   */
  readonly standing?: "unconfirmed" | "new" | "member";
  readonly member?: Membership;
  /** This outlives a reset, as does what those pods wrote. */
  readonly hasRunPods?: boolean;
  /** The last valid mode that let the agent write. */
  readonly mode?: Settings["mode"];

  /** The Talos that ran last, and the oldest one that a rollback of it may boot. */
  readonly talos?: { readonly version: string; readonly oldest: string };

  /** Where the metadata came from, as in Provenance. */
  readonly source?: SourceKind;
  readonly device?: string;
  readonly digests?: Digests;
  /** That disk went on record after a reset, so a tenant may have written it. */
  readonly isDiskUnproven?: boolean;
  /** The digest of the metadata that a pushed source outranks. Empty if there was none. */
  readonly outranked?: string;

  /** The last network that metadata stated, with what is yielded to the user, and the name that is ours. */
  readonly wanted: Wanted;
  /** The name that the metadata last gave, whether or not it was applied. */
  readonly offeredName?: string;
  /** The keys of the wanted links that the user had set up before we ever did. */
  readonly leftAlone?: readonly string[];
  /** The user's static addresses that they added next to our entries, and that so do not renumber the node. */
  readonly beside?: readonly Ip[];
  /** The addresses that the kubelet and etcd are pinned to. */
  readonly pins?: readonly Ip[];
  /** What an adopted node had and keeps: its leases and its NICs in use, by MAC, and its name servers. */
  readonly kept?: { readonly leases: readonly Mac[]; readonly nics: readonly Mac[]; readonly nameservers: boolean };
  /** The MACs of the NICs whose leases have the identity that Talos's default DHCP gives them. */
  readonly defaultIdentities?: readonly Mac[];
  /** Addresses that were added to a member, and that Talos would choose over its node IP. */
  readonly outranking?: readonly Ip[];
  /** The same may hold for a lease. These are the keys of the member's links that have come to run DHCP. */
  readonly addedClients?: readonly string[];
  /** An addition leaves those two lists if it becomes the node IP. The pin that it called for stays. */
  readonly keepsPin?: boolean;
  /** The user's config withdraws part of `wanted`, so it must not be put in force before that config is loaded. */
  readonly isYielding?: boolean;
  /** Made while the node had no config. The first one may forbid it. */
  readonly isProvisional?: boolean;

  // These two are for the next boot alone, which takes them off the record.
  /** What the sources that pods can write held when the last pod had stopped. */
  readonly shutdown?: DigestsByKind;
  /** The agent had overwritten a change of the user's, and that was not back yet. */
  readonly hasLostChange?: boolean;
}

/** Built on first use: a node with nothing stored never pays for it. */
export function recordSchema(): v.GenericSchema<unknown, NodeRecord> {
  const ip = v.pipe(
    v.string(),
    v.check((text) => parseIp(text) === text),
  );
  const cidr = v.pipe(
    v.string(),
    v.check((text) => parseCidr(text) === text),
  );
  const count = v.pipe(v.number(), v.integer(), v.minValue(0));
  const flag = v.optional(v.boolean());
  const text = v.optional(v.string());
  const names = v.array(v.string());
  const digests = v.record(v.string(), v.string());
  // A newer agent may know more keys and more values. They read as absent.
  const known = <const Choice extends string>(choices: readonly Choice[]) =>
    v.optional(
      v.pipe(
        v.string(),
        v.transform((value) => choices.find((choice) => choice === value)),
      ),
    );
  const dhcp = v.optional(
    v.looseObject({ routeMetric: v.optional(count), useRoutes: flag, useDns: flag, useHostname: flag }),
  );
  const route = v.looseObject({
    to: cidr,
    via: v.optional(ip),
    from: v.optional(ip),
    metric: v.optional(count),
    mtu: v.optional(count),
    table: v.optional(count),
    onLink: flag,
  });
  const link = {
    name: v.string(),
    addresses: v.array(cidr),
    routes: v.array(route),
    dhcp4: dhcp,
    dhcp6: dhcp,
    acceptRa: flag,
    mtu: v.optional(count),
  };
  const rule = v.looseObject({
    from: v.optional(cidr),
    to: v.optional(cidr),
    table: count,
    priority: v.optional(count),
    mark: v.optional(count),
  });
  const nic = v.object({
    name: v.string(),
    mac: v.string(),
    driver: text,
    altNames: v.optional(names),
    lacksPermanentMac: flag,
  });
  return v.object({
    uuid: text,
    nics: v.optional(v.array(nic), []),
    standing: known(["unconfirmed", "new", "member"]),
    member: v.optional(v.object({ hostname: text, isUsersName: flag, nodeIps: v.array(ip), isAdopted: flag })),
    hasRunPods: flag,
    mode: known(["apply", "keep-config", "release"]),
    talos: v.optional(v.object({ version: v.string(), oldest: v.string() })),
    source: known(SOURCE_KINDS),
    device: text,
    digests: v.optional(digests),
    isDiskUnproven: flag,
    outranked: text,
    wanted: v.object({
      hostname: text,
      links: v.array(
        v.variant("kind", [
          v.looseObject({ ...link, kind: v.literal("ethernet"), mac: v.string() }),
          v.looseObject({
            ...link,
            kind: v.literal("bond"),
            members: names,
            options: v.record(v.string(), v.union([v.string(), count])),
          }),
          v.looseObject({ ...link, kind: v.literal("bridge"), members: names, stp: flag }),
          v.looseObject({ ...link, kind: v.literal("vlan"), parent: v.string(), vlanId: count }),
          v.looseObject({ ...link, kind: v.literal("vrf"), members: names, table: count }),
        ]),
      ),
      nameservers: v.array(ip),
      search: names,
      rules: v.array(rule),
    }),
    offeredName: text,
    leftAlone: v.optional(names),
    beside: v.optional(v.array(ip)),
    pins: v.optional(v.array(ip)),
    kept: v.optional(v.object({ leases: names, nics: names, nameservers: v.boolean() })),
    addedClients: v.optional(names),
    keepsPin: flag,
    defaultIdentities: v.optional(names),
    outranking: v.optional(v.array(ip)),
    isYielding: flag,
    isProvisional: flag,
    shutdown: v.optional(v.record(v.string(), digests)),
    hasLostChange: flag,
  });
}

/** A stored value that nests deeper than any of ours would overflow the stack of whatever compares it. */
export function isShallow(value: unknown, depth = 16): boolean {
  const inner = typeof value === "object" && value !== null ? Object.values(value) : [];
  return depth > 0 && inner.every((item) => isShallow(item, depth - 1));
}

/** The keys of the links that we have set up at some time. */
export function managedLinks({ wanted, leftAlone }: NodeRecord): string[] {
  return [...linkKeys(wanted.links).values()].filter((key) => !leftAlone?.includes(key));
}
