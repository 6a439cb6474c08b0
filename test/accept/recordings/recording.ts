import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse, parseAllDocuments, stringify } from "yaml";
import type { Doc } from "../../fakes/machined/machine-config.ts";
import { API_ADDRESS, type Case } from "./cases.ts";

/** What Talos made of a case: one line for each alias and spec, or its refusal. */
export type Outcome = { derived: string[] } | { refused: string };

/** A refusal names lines of the config, and those depend on how long the generated part above the case is. */
export function isSameOutcome(...outcomes: [Outcome | undefined, Outcome | undefined]): boolean {
  const [one, other] = outcomes.map((outcome) => JSON.stringify(outcome)?.replace(/\bline \d+/g, "line"));
  return one === other;
}

export interface Recording {
  version: string;
  /** The status of each NIC, before any case. */
  nics: Record<string, Doc>;
  outcomes: Record<string, Outcome>;
}

export const RECORDINGS = join(import.meta.dirname, "../../fixtures/talos");

export function storedRecordings(): Recording[] {
  const files = readdirSync(RECORDINGS, { recursive: true, encoding: "utf8" });
  return files
    .filter((file) => file.endsWith("derived.yaml"))
    .map((file) => parse(readFileSync(join(RECORDINGS, file), "utf8")));
}

/** A worker's config with the case's network in place of its own, and with no name of its own. */
export function configOf(base: string, { network, documents = [] }: Case): string {
  const [main, ...others] = parseAllDocuments(base).map((found) => found.toJS());
  const kept = others.filter(({ kind }) => kind !== "HostnameConfig");
  const api = { interface: "eth0", addresses: [`${API_ADDRESS}/24`] };
  main.machine.network = { ...network, interfaces: [api, ...(network?.interfaces ?? [])] };
  delete main.machine.features?.stableHostname;
  return [main, ...kept, ...documents].map((document) => stringify(document, { compat: "yaml-1.1" })).join("---\n");
}

/** Such as `via 10.0.1.1 metric 100`, from the fields that have a value. */
function words(fields: Record<string, unknown>): string {
  const given = Object.entries(fields).filter(([, value]) => (Array.isArray(value) ? value.length > 0 : value));
  return given.map(([name, value]) => (value === true ? name : `${name} ${value}`)).join(" ");
}

/** For each type of resource, what is recorded of one. Loopback and Talos's generated name are the same in any case. */
export const RECORDED: Record<string, (id: string, spec: Doc) => string | false> = {
  links: (id, { alias }) => Boolean(alias) && words({ alias, of: id }),
  linkspecs: (_, { name, kind, up, mtu, masterName, bridgeSlave, vrfSlave, parentName, vlan }) =>
    name !== "lo" &&
    words({
      link: name,
      kind,
      up,
      mtu,
      master: masterName || bridgeSlave?.masterName || vrfSlave?.masterName,
      parent: parentName,
      id: vlan?.vlanID,
    }),
  addressspecs: (_, { address, linkName, layer }) => linkName !== "lo" && words({ address, on: linkName, layer }),
  routespecs: (_, { dst, gateway, src, outLinkName, priority, table, layer }) =>
    words({ route: dst || "default", via: gateway, from: src, on: outLinkName, metric: priority, table, layer }),
  operatorspecs: (_, { operator, linkName, layer, ...spec }) =>
    words({ operator, on: linkName, metric: spec[operator]?.routeMetric, ip: spec[operator]?.ip, layer }),
  hostname: (_, { hostname, domainname }) => !hostname.startsWith("talos-") && words({ hostname, domain: domainname }),
  resolvers: (_, { dnsServers, searchDomains }) => words({ resolvers: dnsServers, search: searchDomains }),
};

/** `resources` gives the ids and specs of a type of `RECORDED`. */
export function derivedFrom(resources: (type: string) => Iterable<readonly [id: string, spec: Doc]>): string[] {
  return Object.entries(RECORDED).flatMap(([type, lineOf]) =>
    [...resources(type)].flatMap(([id, spec]) => lineOf(id, spec) || []).sort(),
  );
}
