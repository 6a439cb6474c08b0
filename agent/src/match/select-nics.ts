import { matchesGlob } from "../model/glob.ts";
import { groupBy } from "../model/group-by.ts";
import type { EthernetIntent, LinkIntent, Nic, NicMatch } from "../model/intent.ts";
import { isGlob, isLinkName } from "../model/link-name.ts";
import { listSome, quote, quoteName } from "../model/quote.ts";

export type Ethernet = LinkIntent & EthernetIntent;

/** The NICs that each entry selects, before conflicts between entries are settled. */
export type Selection = Map<Ethernet, readonly Nic[]>;

/** The names that systemd and biosdevname derive from where a NIC sits. `enx` and a MAC stands for that MAC alone. */
const PREDICTABLE_NAME = /^(?:en[bdiopsvPX]\d|en[ac][a-z\d.]*\d|em\d|p\d+p\d)/;

/** `warn` hears of each entry that was tied to a NIC of another name. */
export function selectNics(
  entries: readonly Ethernet[],
  nics: readonly Nic[],
  warn: (entry: Ethernet, reason: string) => void,
): Selection {
  const byMac = groupBy(nics, (nic) => nic.mac);
  const withMacOf = ({ mac }: NicMatch) => (mac === undefined ? nics : (byMac.get(mac) ?? []));
  const selection: Selection = new Map(entries.map((entry) => [entry, matching(entry.match, withMacOf(entry.match))]));
  for (const [entry, nic] of acrossNamingSchemes(selection, nics)) {
    selection.set(entry, [nic]);
    const which = nics.length === 1 ? "the only NIC" : "the NIC at that place in the kernel's order";
    warn(entry, `no NIC is named ${entry.match.name}, so ${nic.name} is used, as ${which}`);
  }
  return selection;
}

function matching({ name, drivers }: NicMatch, nics: readonly Nic[]): readonly Nic[] {
  let found = nics;
  if (drivers) found = found.filter(({ driver }) => driver && drivers.some((pattern) => matchesGlob(pattern, driver)));
  if (name === undefined) return found;
  const fits = isGlob(name) ? (text: string) => matchesGlob(name, text) : (text: string) => text === name;
  // Nearly every NIC has an alternative name that starts with `en`, so those must not widen a glob that works.
  const named = found.filter((nic) => fits(nic.name));
  return named.length > 0 ? named : found.filter((nic) => nic.altNames?.some(fits) || name === macAltName(nic));
}

function macAltName({ mac }: Nic): string {
  return `enx${mac.replaceAll(":", "")}`;
}

/**
 * Talos names NICs `eth0` on some platforms and `enp1s0` on others, and the author of the metadata may have expected
 * the other scheme. A name is carried over only if that leaves no choice: the metadata must account for every NIC.
 */
function acrossNamingSchemes(selection: Selection, nics: readonly Nic[]): [Ethernet, Nic][] {
  const taken = new Set([...selection.values()].flat());
  const free = new Set(nics.filter((nic) => !taken.has(nic)));
  const hasKernelNames = nics.some((nic) => /^eth\d+$/.test(nic.name));
  const pairs: [Ethernet, Nic][] = [];
  for (const [entry, found] of selection) {
    if (found.length > 0 || isPattern(entry.match)) continue;
    const { name = "", mac } = entry.match;
    const position = /^eth(0|[1-9]\d*)$/.exec(name)?.[1];
    const isSole = selection.size === 1 && nics.length === 1 && PREDICTABLE_NAME.test(name);
    const byPosition = position !== undefined && !hasKernelNames && nics[Number(position)];
    // A NIC that is named after another slot is another NIC.
    const nic = isSole ? (hasKernelNames || nics[0]?.name.startsWith("enx")) && nics[0] : byPosition;
    if (mac === undefined && nic && free.delete(nic)) pairs.push([entry, nic]);
    // A NIC is still missing, and it could come before the others in the order.
    else return [];
  }
  return free.size === 0 ? pairs : [];
}

/** True if the match describes a class of NICs, and not one NIC. */
export function isPattern({ mac, name, drivers }: NicMatch): boolean {
  return mac === undefined && (name === undefined || isGlob(name) || drivers !== undefined);
}

/** Makes up one NIC for each entry, for a machine whose NICs are not known. */
export function imagineNics(
  entries: readonly Ethernet[],
  otherNames: readonly string[],
  warn: (entry: Ethernet, reason: string) => void,
): Selection {
  const literal = ({ match: { name } }: Ethernet) => (name === undefined || isGlob(name) ? undefined : name);
  const taken = new Set([...otherNames, ...entries.flatMap((entry) => literal(entry) ?? [])]);
  const known = new Map<string, Nic>();
  let spare = 0;
  function freeName(entry: Ethernet): string {
    let name = [entry.setName, entry.id].find(
      (wanted) => wanted !== undefined && isLinkName(wanted) && !taken.has(wanted),
    );
    while (name === undefined || taken.has(name)) name = `eth${spare++}`;
    taken.add(name);
    return name;
  }
  return new Map(
    entries.map((entry) => {
      const { mac } = entry.match;
      const name = literal(entry);
      const nic = known.get(mac ?? "") ?? known.get(name ?? "") ?? { name: name ?? freeName(entry), mac: mac ?? "" };
      for (const key of [mac, name]) if (key !== undefined) known.set(key, nic);
      if (mac === undefined && name === undefined) {
        warn(
          entry,
          `which NICs this selects depends on the machine; ${nic.name} stands in for them until --links is given`,
        );
      }
      return [entry, [nic]];
    }),
  );
}

export function describeMissing({ mac, name, drivers }: NicMatch, nics: readonly Nic[]): string {
  const conditions = [
    mac && `the MAC address ${mac}`,
    name && (isGlob(name) ? `a name like ${quote(name)}` : `the name ${name}`),
    drivers && `the driver ${listSome(drivers.map(quoteName))}`,
  ].filter(Boolean);
  const present = nics.map(
    (nic) =>
      `${quoteName(nic.name)} (${[nic.mac, drivers && nic.driver && quoteName(nic.driver)].filter(Boolean).join(", ")})`,
  );
  if (present.length === 0) return `no NIC has ${conditions.join(" and ") || "appeared"}; the machine has none yet`;
  return `no NIC has ${conditions.join(" and ")}; the machine has ${listSome(present)}`;
}
