import { groupBy } from "../../model/group-by.ts";
import { memoize } from "../../model/memoize.ts";
import { type Notice, notice } from "../../model/notices.ts";
import { type LinkStatus, ownMac } from "../../model/snapshot.ts";
import type { WantedLink } from "../../model/wanted.ts";
import type { Value } from "../config/config-values.ts";
import { vlanKey } from "../items.ts";
import type { UserLinks } from "../user/user-links.ts";
import { acceptedBondOptions } from "./bond-options.ts";

type Fields = Record<string, Value>;

export function defined(fields: Fields): Fields {
  return Object.fromEntries(
    Object.entries(fields).filter(([, value]) => value !== undefined && !(Array.isArray(value) && value.length === 0)),
  );
}

const nicsByMac = memoize((links: readonly LinkStatus[], _: undefined) => {
  const nics = links.filter(({ kind }) => kind === "");
  return groupBy(nics, ownMac);
});

/** The field by which Talos finds the NIC with this MAC. Some drivers give no permanent address. */
export function macField(mac: string, present: readonly LinkStatus[]): "permanentAddr" | "hardwareAddr" {
  const nic = nicsByMac(present, undefined).get(mac)?.[0];
  return nic !== undefined && nic.permanentMac === undefined ? "hardwareAddr" : "permanentAddr";
}

/**
 * The `machine.network.interfaces` entries for `links`: the one shape that every Talos has, and that leaves the other
 * NICs' default DHCP running. NICs are selected by MAC, so the entries outlive a renaming and do nothing on a clone.
 */
export function interfaceEntries(
  links: readonly WantedLink[],
  present: readonly LinkStatus[],
  user: UserLinks,
  warnings: Notice[],
): Value[] {
  const byName = new Map(links.map((link) => [link.name, link]));
  const bridgeOf = new Map(
    links.flatMap((link) => (link.kind === "bridge" ? link.members.map((name) => [name, link.name]) : [])),
  );
  const selectorOf = (link: WantedLink | undefined) =>
    link?.kind === "ethernet" && link.mac !== ""
      ? { [macField(link.mac, present)]: link.mac, physical: true }
      : undefined;
  const vlansOn = new Map<string, Value[]>();
  for (const link of links) {
    if (link.kind !== "vlan" || link.isUsers) continue;
    const fields = defined(addressing(link));
    // An item with no field only makes the VLAN, which one of the user's may do already.
    const theirs = user.links.get(vlanKey(link.parent, link.vlanId));
    if (Object.keys(fields).length === 0 && theirs) continue;
    // Talos lets the later item for a VLAN replace the earlier one's MTU, so ours repeats the user's.
    const item = defined({ vlanId: link.vlanId, ...fields, mtu: link.mtu ?? theirs?.mtu });
    vlansOn.set(link.parent, [...(vlansOn.get(link.parent) ?? []), item]);
  }

  const ownFields = (link: WantedLink): Fields => {
    if (link.isUsers) return {};
    if (link.kind === "bridge") {
      // NICs join through `bridgePort`, since this list takes names only.
      const interfaces = link.members.filter((name) => selectorOf(byName.get(name)) === undefined);
      return { bridge: { ...defined({ interfaces }), stp: { enabled: link.stp ?? false } } };
    }
    if (link.kind !== "bond") return {};
    const { options, dropped } = acceptedBondOptions(link.options);
    for (const key of dropped)
      warnings.push(
        notice("metadata-ignored", `${link.name}: the bond option ${key} has no effect with its other options`),
      );
    const selectors = link.members.map((name) => selectorOf(byName.get(name)));
    const members = selectors.includes(undefined) ? { interfaces: link.members } : { deviceSelectors: selectors };
    return { bond: defined({ ...members, ...options }) };
  };

  return links.flatMap((link) => {
    const vlans = vlansOn.get(link.name);
    const deviceSelector = selectorOf(link);
    const bridge = bridgeOf.get(link.name);
    const isPort = bridge !== undefined && (deviceSelector !== undefined || byName.get(bridge)?.isUsers);
    // A VLAN of ours is described in its parent's entry, and a VRF in a document.
    const isElsewhere = (link.kind === "vlan" || link.kind === "vrf") && !link.isUsers;
    const fields = defined({
      ...ownFields(link),
      bridgePort: isPort ? { master: bridge } : undefined,
      ...(isElsewhere ? {} : addressing(link)),
      vlans,
    });
    // An entry with no field still brings a NIC up and stops its default DHCP, unless one of the user's does that.
    if (Object.keys(fields).length === 0 && (link.kind !== "ethernet" || user.links.has(link.name))) return [];
    return { ...(deviceSelector ? { deviceSelector } : { interface: link.name }), ...fields };
  });
}

function addressing({ addresses, routes, mtu, dhcp4, dhcp6 }: WantedLink): Fields {
  const options = defined({
    routeMetric: (dhcp4 ?? dhcp6)?.routeMetric || undefined,
    ipv4: dhcp6 && dhcp4 !== undefined,
    ipv6: dhcp6 && true,
  });
  return {
    addresses,
    routes: routes
      .filter((route) => route.table === undefined)
      .map(({ to, via, from, metric, mtu }) => defined({ network: to, gateway: via, source: from, metric, mtu })),
    mtu,
    dhcp: (dhcp4 ?? dhcp6) && true,
    dhcpOptions: Object.keys(options).length > 0 ? options : undefined,
  };
}
