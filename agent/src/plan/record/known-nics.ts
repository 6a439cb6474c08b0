import { matchLinks } from "../../match/match-links.ts";
import type { Intent, MatchedIntent, MatchedLink } from "../../model/intent.ts";
import { macName } from "../../model/link-graph.ts";
import { accept, type Result } from "../../model/result.ts";
import { same } from "../../model/same.ts";
import { isPhysical, type LinkStatus, nicsOf, ownMac } from "../../model/snapshot.ts";
import type { Machine } from "../machine.ts";
import type { RecordedNic } from "./record.ts";

// A NIC may be late, or lent to a pod. The plan counts it as still there, so that its absence changes nothing.

/** A bound for NICs that come with a new MAC each time. */
const MOST_ABSENT_NICS = 64;

/** The machine's NICs, with the recorded ones that it lacks now, in the order in which they were first seen. */
export function knownNics(recorded: readonly RecordedNic[], links: readonly LinkStatus[]): RecordedNic[] {
  const present = links.filter(isPhysical).flatMap((link) => recordedNic(link) ?? []);
  const macs = new Set(present.map(({ mac }) => mac));
  const tooOld = new Set(recorded.filter(({ mac }) => !macs.has(mac)).slice(0, -MOST_ABSENT_NICS));
  const nics = [...recorded.filter((nic) => !tooOld.has(nic)), ...present];
  return [...new Map(nics.map((nic) => [nic.mac, nic])).values()];
}

function recordedNic(link: LinkStatus): RecordedNic | undefined {
  const mac = ownMac(link);
  const altNames = link.altNames.length > 0 ? link.altNames : undefined;
  const lacksPermanentMac = link.permanentMac === undefined || undefined;
  return mac === undefined ? undefined : { name: link.name, mac, driver: link.driver, altNames, lacksPermanentMac };
}

/** The NICs among the result of `withAbsentNics` that the machine has now. */
export function presentNics(links: readonly LinkStatus[]): LinkStatus[] {
  return links.filter((link) => isPhysical(link) && link.index >= 0);
}

/** The machine's links, and one for each known NIC that is absent. Those have a negative index. */
export function withAbsentNics(links: readonly LinkStatus[], nics: readonly RecordedNic[]): LinkStatus[] {
  const macs = new Set(links.filter(isPhysical).map(ownMac));
  const taken = new Set(links.flatMap(({ name, altNames }) => [name, ...altNames]));
  // An absent NIC must not be mistaken for the one that has its old name now, or that has replaced it and is late.
  const isFree = (name: string) => !taken.has(name) && taken.add(name).size > 0;
  const absent = nics
    .filter(({ mac }) => !macs.has(mac))
    .reverse()
    .map(({ name, mac, driver, altNames = [], lacksPermanentMac }, at) => ({
      name: isFree(name) ? name : macName(mac),
      index: -1 - at,
      type: "ether",
      kind: "",
      mac,
      permanentMac: lacksPermanentMac ? undefined : mac,
      driver,
      altNames: altNames.filter(isFree),
    }));
  return [...links, ...absent.reverse()];
}

/** Ties the metadata to the NICs that are there, and to the absent ones where that changes nothing for the others. */
export function matchKnownNics(intent: Intent, machine: Machine, nics: readonly RecordedNic[]): Result<MatchedIntent> {
  const present = nicsOf(machine.links);
  const matched = matchLinks(intent, machine.areLinksGuessed ? undefined : present);
  if (!matched.ok || machine.areLinksGuessed) return matched;
  const position = new Map(nics.map(({ mac }, at) => [mac, at]));
  const known = nicsOf(withAbsentNics(machine.links, nics)).sort(
    (a, b) => (position.get(a.mac) ?? 0) - (position.get(b.mac) ?? 0),
  );
  if (same(known, present)) return matched;
  const wider = matchLinks(intent, known);
  if (!wider.ok) return matched;
  const addressing = ({ network }: MatchedIntent, mac: string) => {
    const link = network?.links.find((link: MatchedLink) => link.kind === "ethernet" && link.mac === mac);
    return link && [link.addresses, link.dhcp4, link.dhcp6];
  };
  const agrees = present.every(({ mac }) => same(addressing(matched.value, mac), addressing(wider.value, mac)));
  const { warnings, ofNicNames } = matched.value;
  return agrees ? accept({ ...wider.value, warnings, ofNicNames }) : matched;
}

/** The names of the `wanted` links that are NICs which the machine does not have now. */
export function absentNics(wanted: readonly MatchedLink[], links: readonly LinkStatus[]): string[] {
  const present = new Set(presentNics(links).map(({ name }) => name));
  return wanted.flatMap(({ kind, name }) => (kind === "ethernet" && !present.has(name) ? name : []));
}
