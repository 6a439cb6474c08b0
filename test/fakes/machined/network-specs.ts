import { createHash } from "node:crypto";
import { defaultRoute, familyOf, hostCidr, parseCidr, parseIp } from "../../../agent/src/model/address.ts";
import { bondFromConfig } from "./bonds.ts";
import { type Doc, LINK_KINDS, type MachineConfig, ofKind } from "./machine-config.ts";
import type { FakeNic, ForeignLink, Lease, LinkSpec, PlatformNetwork } from "./options.ts";
import { matchesExpression, matchesSelector, type Selectable } from "./selectors.ts";

// What Talos wants the network to be, merged from its layers. The kernel's side is in kernel.ts.

const LAYERS = ["default", "platform", "operator", "configuration"] as const;
type Layer = (typeof LAYERS)[number];

export interface RouteSpec {
  link: string;
  to: string;
  via?: string;
  from?: string;
  metric: number;
  table: string;
  /** Default `static`. */
  protocol?: string;
  scope?: string;
}

interface RouteInput {
  to?: string;
  via?: string;
  from?: string;
  metric?: number;
  table?: unknown;
  scope?: string;
}

interface DhcpInput {
  metric?: number;
  ignoreHostname?: boolean;
  /** `none`, `mac` or `duid`. */
  clientId?: string;
}

export interface NetworkInputs {
  minor: number;
  patch: number;
  config?: MachineConfig;
  nics: FakeNic[];
  foreignLinks: ForeignLink[];
  platform?: PlatformNetwork;
  /** That of the last pass in this boot. */
  defaultAddress?: string;
  heldVips: Set<string>;
}

export class NetworkSpecs {
  readonly links = new Map<string, LinkSpec>();
  readonly addresses = new Map<string, { link: string; linkName: string; address: string; layer: Layer }>();
  readonly routes = new Map<string, RouteSpec & { linkName: string; layer: Layer }>();
  readonly operators = new Map<
    string,
    DhcpInput & { operator: string; link: string; layer: Layer; metric: number; vip?: string }
  >();
  /** The names under which the platform lists links. */
  readonly platformLinks: string[] = [];
  hostname: { name: string; layer: Layer } | undefined;
  /** Talos makes a name from this address, and keeps to it for as long as the node has it. */
  defaultAddress: string | undefined;
  /** What each layer asks for before they are merged, by its id in the namespace `network-config`. */
  readonly layeredNames = new Map<string, { name: string; layer: Layer }>();
  readonly layeredAddresses = new Map<string, { linkName: string; address: string; layer: Layer }>();
  nameservers = ["1.1.1.1", "8.8.8.8"];
  searchDomains: string[] = [];
  readonly #in: NetworkInputs;
  /** Talos's link specs. One that the platform gives under a NIC's other name stays apart from the NIC's own. */
  readonly linkSpecs: LinkSpec[];
  readonly #underOtherNames: LinkSpec[] = [];
  /** Links that a config or the platform speaks of. Default DHCP leaves them alone. */
  readonly #configured = new Set<string>();

  constructor(inputs: NetworkInputs) {
    this.#in = inputs;
    this.#address("lo", "127.0.0.1/8", "default");
    this.#address("lo", "::1/128", "default");
    this.#aliases();
    this.#platform(inputs.platform ?? {});
    this.#devices(inputs.config?.v1alpha1?.machine?.network?.interfaces ?? []);
    this.#documents();
    this.#defaultDhcp();
    this.linkSpecs = [...this.links.values(), ...this.#underOtherNames];
    // Both specs act on the NIC, and its own takes it out of the other's master.
    for (const { name, mtu } of this.#underOtherNames) {
      const link = this.#resolve(name);
      this.#link(link, { mtu: this.links.get(link)?.mtu ?? mtu });
    }
    this.#runOperators();
    this.#names();
  }

  /** A name, an alias or an alternative name, to the link's name. */
  #resolve(name: string): string {
    const { nics } = this.#in;
    if (nics.some((nic) => nic.name === name)) return name;
    const nic = nics.find((nic) => nic.altNames?.includes(name) || this.links.get(nic.name)?.alias === name);
    return nic?.name ?? name;
  }

  #link(name: string, settings: Partial<LinkSpec>): void {
    const given = Object.entries(settings).filter(([, value]) => value !== undefined);
    this.links.set(name, { name, ...this.links.get(name), ...Object.fromEntries(given) });
  }

  #configure(name: string, settings: Partial<LinkSpec> = {}): void {
    this.#configured.add(name);
    this.#link(name, { ...settings, up: settings.up ?? true });
  }

  #merge<T extends { layer: Layer }>(map: Map<string, T>, id: string, spec: T): void {
    if (LAYERS.indexOf(spec.layer) >= LAYERS.indexOf(map.get(id)?.layer ?? "default")) map.set(id, spec);
  }

  /** A spec keeps the name that it was given, so one address can have two specs. */
  #address(linkName: string, text: string, layer: Layer): void {
    const address = parseCidr(text) ?? hostCidr(parseIp(text) ?? text);
    this.layeredAddresses.set(`${layer}/${linkName}/${address}`, { linkName, address, layer });
    this.#merge(this.addresses, `${linkName}/${address}`, { link: this.#resolve(linkName), linkName, address, layer });
  }

  #route(linkName: string, layer: Layer, route: RouteInput): void {
    const via = route.via ? parseIp(route.via) : undefined;
    const from = route.from ? parseIp(route.from) : undefined;
    const to = parseCidr(route.to ?? "") ?? defaultRoute(familyOf(via ?? ""));
    const [link, metric, table] = [this.#resolve(linkName), route.metric || 1024, String(route.table ?? "main")];
    // An IPv4 route's id leaves out the link, so equal routes on two NICs collapse.
    const id = [table, familyOf(to) === 6 ? linkName : "", via, to, metric].join("/");
    const scope = route.scope ?? (via || to.endsWith("/0") ? "global" : "link");
    this.#merge(this.routes, id, { link, linkName, to, via, from, metric, table, scope, layer });
  }

  #dhcp(operator: string, link: string, layer: Layer, { metric, ignoreHostname, clientId }: DhcpInput): void {
    // Before 1.12 no client sends an identifier.
    const identity = this.#in.minor >= 12 && clientId !== "none" ? clientId : undefined;
    const spec = { operator, link, layer, metric: metric || 1024, ignoreHostname, clientId: identity };
    this.#merge(this.operators, `${operator}/${link}`, spec);
  }

  #vip(link: string, text: string): void {
    const vip = parseIp(text);
    const id = this.#in.minor >= 12 ? `vip/${link}/${vip}` : `vip/${link}`;
    this.operators.set(id, { operator: "vip", link, layer: "configuration", metric: 0, vip });
  }

  #name(name: string | undefined, layer: Layer, owner: string = layer): void {
    if (name) this.layeredNames.set(`${owner}/hostname`, { name, layer });
    if (name && LAYERS.indexOf(layer) >= LAYERS.indexOf(this.hostname?.layer ?? "default")) {
      this.hostname = { name, layer };
    }
  }

  /**
   * Call in the order of the layers. Servers replace those of their family, and search domains add up. The config
   * replaces all servers from 1.13, and all search domains from 1.14.
   */
  #resolvers(servers: string[] = [], domains?: string[], isConfig = false): void {
    const { minor } = this.#in;
    const families = servers.map(familyOf);
    const lower = this.nameservers.filter((ip) => !families.includes(familyOf(ip)));
    if (servers.length > 0) this.nameservers = isConfig && minor >= 13 ? servers : [...servers, ...lower];
    const all = isConfig && minor >= 14 && domains ? domains : [...(domains ?? []), ...this.searchDomains];
    this.searchDomains = minor >= 13 ? [...new Set(all)] : all;
  }

  #aliases(): void {
    const documents = ofKind(this.#in.config, "LinkAliasConfig");
    if (this.#in.minor >= 13) documents.sort((a, b) => (a.name < b.name ? -1 : 1));
    const byMac = this.#in.nics.toSorted((a, b) => ((a.permanentMac || a.mac) < (b.permanentMac || b.mac) ? -1 : 1));
    for (const { name, selector } of documents) {
      const matches = byMac.filter((nic) => matchesExpression(selector.match, nic));
      const free = matches.filter((nic) => !this.links.get(nic.name)?.alias);
      const isNumbered = name.includes("%d") && this.#in.minor >= 13;
      if (!isNumbered && matches.length > 1) continue;
      for (const [index, nic] of free.entries()) {
        this.#link(nic.name, { alias: isNumbered ? name.replace("%d", index) : name });
      }
    }
  }

  #platform(network: PlatformNetwork): void {
    const { addresses = [], routes = [], dhcp = [], hostname, nameservers, searchDomains } = network;
    const links: LinkSpec[] = network.links ?? [...addresses, ...dhcp].map(({ link }) => ({ name: link }));
    for (const { name, master, parent, up, ...settings } of links) {
      const link = this.#resolve(name);
      this.platformLinks.push(name);
      const spec = { ...settings, up: settings.kind ? up : true, master, parent: parent && this.#resolve(parent) };
      this.#configure(link, link === name ? spec : {});
      if (link !== name) this.#underOtherNames.push({ name, ...spec });
    }
    for (const { link, address } of addresses) this.#address(link, address, "platform");
    for (const route of routes) this.#route(route.link, "platform", route);
    for (const { link, operator = "dhcp4", ...options } of dhcp) {
      this.#dhcp(operator, this.#resolve(link), "platform", options);
    }
    this.#name(hostname, "platform");
    this.#resolvers(nameservers, searchDomains);
  }

  #devices(devices: Doc[]): void {
    const existing: Selectable[] = [...this.#in.nics, ...this.#in.foreignLinks];
    const select = (selector: Doc): string[] =>
      existing.filter((link) => matchesSelector(selector, link)).map(({ name }) => name);
    const named = devices.flatMap((device) =>
      (device.deviceSelector ? select(device.deviceSelector) : [this.#resolve(device.interface)]).map(
        (name) => [name, device] as const,
      ),
    );
    const ignored = new Set<string>();
    for (const [name, device] of named) {
      this.#configured.add(name);
      // `ignore` skips its own entry, and of the later entries for that link only their DHCP and VIPs.
      if (device.ignore) {
        ignored.add(name);
        continue;
      }
      const kind = ["bond", "bridge", "dummy", "wireguard"].find((key) => device[key]);
      const bond = device.bond && bondFromConfig(device.bond, this.#in);
      this.#configure(name, { kind, bond, mtu: device.mtu, master: device.bridgePort?.master });
      const members = [
        ...((device.bond ?? device.bridge)?.interfaces ?? []).map((member: string) => this.#resolve(member)),
        ...(device.bond?.deviceSelectors ?? []).flatMap(select),
      ];
      for (const member of members) this.#configure(member, { master: name });
      this.#addressing(device.interface ?? name, device, ignored.has(name));
      for (const vlan of device.vlans ?? []) {
        // The name is made of the alias, if the entry gives one.
        const link = vlanName(device.interface ?? name, vlan.vlanId);
        // A later item replaces the link spec of an earlier one, but not the platform's.
        const below = this.#in.platform?.links?.find((spec) => spec.name === link)?.mtu;
        this.#configure(link, { kind: "vlan", parent: name, vlanId: vlan.vlanId });
        Object.assign(this.links.get(link) ?? {}, { mtu: vlan.mtu || below });
        this.#addressing(link, vlan, ignored.has(name));
      }
    }
  }

  #addressing(
    name: string,
    { addresses, cidr, routes, dhcp, dhcpOptions: options, vip }: Doc,
    isIgnored: boolean,
  ): void {
    for (const address of addresses ?? (cidr ? [cidr] : [])) this.#address(name, address, "configuration");
    for (const { network, gateway, source, metric } of routes ?? []) {
      this.#route(name, "configuration", { to: network, via: gateway, from: source, metric });
    }
    if (isIgnored) return;
    const link = this.#resolve(name);
    if (dhcp && (options?.ipv4 ?? true)) this.#dhcp("dhcp4", link, "configuration", { metric: options?.routeMetric });
    if (dhcp && options?.ipv6) this.#dhcp("dhcp6", link, "configuration", { metric: options.routeMetric });
    if (vip) this.#vip(link, vip.ip);
  }

  #documents(): void {
    const { config, minor, patch } = this.#in;
    const honoursTables = minor > 12 || patch >= 7;
    for (const document of ofKind(config, ...LINK_KINDS)) {
      const link = this.#resolve(document.name);
      const kind = document.kind.replace(/(?:Link)?Config$/, "").toLowerCase() || undefined;
      const up = kind === "vlan" || document.up;
      const { mtu, hardwareAddr: mac, vlanID: vlanId, parent } = document;
      const bond = kind === "bond" ? bondFromConfig(document, this.#in) : undefined;
      this.#configure(link, { kind, bond, up, mtu, mac, vlanId, parent: parent && this.#resolve(parent) });
      for (const member of document.links ?? []) this.#configure(this.#resolve(member), { master: link });
      for (const { address } of document.addresses ?? []) this.#address(document.name, address, "configuration");
      for (const { destination: to, gateway: via, metric, table } of document.routes ?? []) {
        this.#route(document.name, "configuration", { to, via, metric, table: honoursTables ? table : undefined });
      }
    }
    for (const document of ofKind(config, "DHCPv4Config", "DHCPv6Config")) {
      const { kind, name, routeMetric: metric, ignoreHostname, clientIdentifier: clientId = "mac" } = document;
      this.#configure(this.#resolve(name));
      const operator = kind === "DHCPv4Config" ? "dhcp4" : "dhcp6";
      this.#dhcp(operator, this.#resolve(name), "configuration", { metric, ignoreHostname, clientId });
    }
    for (const { name, link } of ofKind(config, "Layer2VIPConfig")) this.#vip(this.#resolve(link), name);
  }

  #defaultDhcp(): void {
    // The trap: one such document, for any link, ends default DHCP on every NIC and leaves the unlisted ones down.
    if (ofKind(this.#in.config, ...LINK_KINDS, "DHCPv4Config", "DHCPv6Config").length > 0) return;
    for (const { name } of this.#in.nics) {
      if (this.#configured.has(name)) continue;
      this.#link(name, { up: true });
      this.#dhcp("dhcp4", name, "default", { clientId: "mac" });
    }
  }

  #runOperators(): void {
    for (const { operator, link, metric, vip, ignoreHostname, clientId } of this.operators.values()) {
      if (vip && this.#in.heldVips.has(vip)) this.#address(link, hostCidr(vip), "operator");
      const offered = vip || this.links.get(link)?.master ? undefined : this.#leaseOn(link, operator);
      if (!offered) continue;
      const nic = operator === "dhcp4" && !clientId ? this.#in.nics.find(({ name }) => name === link) : undefined;
      const lease = nic?.leaseWithoutId ?? offered;
      this.#address(link, lease.address, "operator");
      if (lease.gateway) this.#route(link, "operator", { via: lease.gateway, metric });
      if (!ignoreHostname) this.#name(lease.hostname, "operator", `${operator}/${link}`);
      this.#resolvers(lease.nameservers, lease.searchDomains);
    }
  }

  /** What the DHCP server offers that a link reaches, through its first member or its parent. */
  #leaseOn(link: string | undefined, operator: string, vlanId?: number): Lease | undefined {
    const nic = this.#in.nics.find(({ name }) => name === link);
    if (nic && vlanId !== undefined) return operator === "dhcp4" ? nic.vlanLeases?.[vlanId] : undefined;
    if (nic) return operator === "dhcp4" ? nic.lease : nic.lease6;
    const spec = this.links.get(link ?? "") ?? this.#in.foreignLinks.find(({ name }) => name === link);
    if (spec?.kind === "vlan") return this.#leaseOn(spec.parent, operator, spec.vlanId);
    const names = [...this.#in.nics, ...this.links.values()].map(({ name }) => name);
    const member = spec?.kind && names.find((name) => this.links.get(name)?.master === link);
    return member ? this.#leaseOn(member, operator, vlanId) : undefined;
  }

  #names(): void {
    const { config } = this.#in;
    const machine = config?.v1alpha1?.machine;
    const [named] = ofKind(config, "HostnameConfig");
    const [resolver] = ofKind(config, "ResolverConfig");
    const own = [...this.addresses.values()].filter(({ link }) => link !== "lo").map(({ address }) => address);
    this.defaultAddress = own.find((address) => address === this.#in.defaultAddress) ?? own[0];
    const first = this.defaultAddress?.split("/")[0];
    if (named?.auto === "stable" || machine?.features?.stableHostname) this.#name("talos-k3x-9fq", "default");
    else if (first && config && named?.auto !== "off") this.#name(`talos-${first.replace(/[.:]/g, "-")}`, "default");
    this.#name(named?.hostname ?? machine?.network?.hostname, "configuration");
    const servers = resolver?.nameservers?.map(({ address }: Doc) => address) ?? machine?.network?.nameservers;
    const domains = resolver?.searchDomains?.domains ?? machine?.network?.searchDomains;
    // The name's own domain is searched last.
    const domain = this.hostname?.name.match(/\.(.+)/)?.[1];
    const isSearched = config && !(resolver?.searchDomains?.disableDefault ?? machine?.network?.disableSearchDomain);
    if (domain && isSearched) this.searchDomains = [...this.searchDomains, domain];
    this.#resolvers(servers ?? [], domains, true);
  }
}

/** A link's name has at most 15 characters, so Talos abbreviates a long parent with a hash. */
function vlanName(parent: string, id: number): string {
  if (parent.length <= 10) return `${parent}.${id}`;
  return `${parent.slice(0, 4)}${createHash("sha256").update(parent).digest("hex").slice(0, 6)}.${id}`;
}
