import { type Cidr, defaultRoute, type Ip, ipOf, parseCidr, parseIp, parseMac } from "../model/address.ts";
import { readNicDetails } from "../model/nic-details.ts";
import type {
  AddressSpec,
  AddressStatus,
  ConfigState,
  ConfigVersion,
  LayeredName,
  LinkStatus,
  Operator,
  RouteStatus,
  Stage,
} from "../model/snapshot.ts";
import { isPlatformLayer, META_KEYS } from "../model/snapshot.ts";
import { configVersion } from "./config-texts.ts";
import { type cosi, machine } from "./gen/proto.js";
import { SpecFields } from "./spec-fields.ts";

export type Resource = cosi.Resource.$Properties;

/** A type of Talos resource, and what the agent keeps of each. */
export interface Kind<T> {
  readonly namespace: string;
  readonly type: string;
  /** Its resources can be megabytes long, so a watch asks for one event in each message. */
  readonly isLarge?: boolean;
  /** Undefined for a resource that is of no interest. Throws for one that is malformed. */
  read(resource: Resource): T | undefined;
}

export function idOf(resource: Resource | null | undefined): string {
  return resource?.metadata?.id ?? "";
}

function yamlKind<T>(namespace: string, type: string, read: (spec: SpecFields, id: string) => T | undefined): Kind<T> {
  return {
    namespace,
    type,
    read(resource) {
      const yaml = resource.spec?.yamlSpec;
      if (!yaml?.length) throw new TypeError("no spec");
      return read(new SpecFields(asBuffer(yaml).toString()), idOf(resource));
    },
  };
}

export const LINKS = yamlKind<LinkStatus>("network", "LinkStatuses.net.talos.dev", (spec, name) => {
  const kind = spec.text("kind");
  return withoutUndefined({
    name,
    index: spec.count("index"),
    type: required(spec.text("type")),
    kind,
    mac: parseMac(spec.text("hardwareAddr")),
    permanentMac: parseMac(spec.text("permanentAddr")),
    driver: spec.text("driver") || undefined,
    busPath: spec.text("busPath") || undefined,
    pciId: spec.text("pciID") || undefined,
    details: kind === "" ? readNicDetails((key) => spec.text(key)) : undefined,
    mtu: spec.count("mtu") || undefined,
    alias: spec.text("alias") || undefined,
    altNames: spec.list("altNames"),
    masterIndex: spec.count("masterIndex") || undefined,
    // A veth has its peer's index here, which belongs to another namespace.
    parentIndex: (kind === "vlan" && spec.count("linkIndex")) || undefined,
  });
});

export const PLATFORM_LINKS = yamlKind("network-config", "LinkSpecs.net.talos.dev", (spec) =>
  isPlatformLayer(spec.text("layer")) ? spec.text("name") : undefined,
);

export const ADDRESSES = yamlKind<AddressStatus>("network", "AddressStatuses.net.talos.dev", (spec) => {
  const flags = spec.text("flags");
  return {
    address: cidr(spec.text("address")),
    link: required(spec.text("linkName")),
    scope: spec.text("scope"),
    flags: flags === "" ? [] : flags.split(","),
  };
});

export const ADDRESS_SPECS = yamlKind<AddressSpec>("network", "AddressSpecs.net.talos.dev", (spec) => ({
  address: cidr(spec.text("address")),
  link: required(spec.text("linkName")),
  layer: spec.text("layer"),
  ...(spec.text("announceWithARP") === "true" && { announced: true }),
}));

export const ROUTES = yamlKind<RouteStatus>("network", "RouteStatuses.net.talos.dev", (spec) => {
  const family = spec.text("family");
  // The kernel lists multicast and MPLS routes too.
  if (family !== "inet4" && family !== "inet6") return undefined;
  const to = spec.text("dst");
  const via = spec.text("gateway");
  return {
    to: to === "" ? defaultRoute(family === "inet4" ? 4 : 6) : cidr(to),
    ...(via !== "" && { via: ip(via) }),
    link: spec.text("outLinkName"),
    // Talos has names for the tables up to 255, and prints the others as `RoutingTable(1000)`.
    table: spec.text("table").replace(/^RoutingTable\((\d+)\)$/, "$1"),
    metric: spec.count("priority"),
  };
});

export const OPERATORS = yamlKind<Operator>("network", "OperatorSpecs.net.talos.dev", (spec) => {
  const kind = required(spec.text("operator"));
  const identifier = kind === "dhcp4" ? spec.section(kind).section("clientIdentifier").text("clientIdentifier") : "";
  return {
    kind,
    link: spec.text("linkName"),
    layer: spec.text("layer"),
    ...(!["", "none"].includes(identifier) && { hasIdentifier: true }),
    ...(kind === "vip" && { vip: ip(spec.section("vip").text("ip")) }),
  };
});

export const HOSTNAME = yamlKind("network", "HostnameStatuses.net.talos.dev", (spec) => ({
  hostname: spec.text("hostname") || undefined,
  domain: spec.text("domainname") || undefined,
}));

// The namespace `network-config` has each layer's specs before Talos merges them.

export const NAMES_BELOW_CONFIG = yamlKind<LayeredName>("network-config", "HostnameSpecs.net.talos.dev", (spec, id) => {
  const layer = spec.text("layer");
  if (layer === "default" || layer === "configuration") return undefined;
  return withoutUndefined({ name: spec.text("hostname"), layer, link: /^dhcp[46]\/(.+)\/hostname$/.exec(id)?.[1] });
});

export const PLATFORM_ADDRESSES = yamlKind("network-config", "AddressSpecs.net.talos.dev", (spec) =>
  isPlatformLayer(spec.text("layer")) ? ipOf(cidr(spec.text("address"))) : undefined,
);

export const RESOLVERS = yamlKind("network", "ResolverStatuses.net.talos.dev", (spec) => ({
  // A server with a zone (`fe80::1%eth0`) is not an Ip, and must not hide the others.
  nameservers: spec.list("dnsServers").flatMap((server) => parseIp(server) ?? []),
  // Talos 1.12 lists a domain once for each layer that has it.
  searchDomains: [...new Set(spec.list("searchDomains"))],
}));

const STAGES: readonly Stage[] = [
  "booting",
  "installing",
  "maintenance",
  "running",
  "rebooting",
  "shutting down",
  "resetting",
  "upgrading",
];

export const STAGE = yamlKind<Stage>("runtime", "MachineStatuses.runtime.talos.dev", (spec) => {
  const stage = spec.text("stage");
  return STAGES.find((known) => known === stage) ?? "unknown";
});

export const SERVICES = yamlKind("runtime", "Services.v1alpha1.talos.dev", (spec, id) =>
  spec.text("running") === "true" ? id : undefined,
);

export const NODE_IPS = yamlKind("k8s", "NodeIPs.kubernetes.talos.dev", (spec, id) =>
  id === "kubelet" ? spec.list("addresses").map(ip) : undefined,
);

export const META_LOADED = yamlKind("runtime", "MetaLoads.runtime.talos.dev", (spec) =>
  spec.text("done") === "true" ? true : undefined,
);

export const META_VALUES = yamlKind("runtime", "MetaKeys.runtime.talos.dev", (spec, id) => {
  const [name] = Object.entries(META_KEYS).find(([, key]) => key === id) ?? [];
  return name === undefined ? undefined : ([name, spec.text("value")] as const);
});

export const SYSTEM_UUID = yamlKind(
  "hardware",
  "SystemInformations.hardware.talos.dev",
  (spec) => spec.text("uuid").toLowerCase() || undefined,
);

/** Where the maintenance listener is, as `:50000` or `[SideroLink address]:50000`. Up to Talos 1.12. */
export const MAINTENANCE_LISTENER = yamlKind("runtime", "MaintenanceServiceConfigs.runtime.talos.dev", (spec) =>
  required(spec.text("listenAddress")),
);

export interface ConfigResource {
  readonly id: keyof ConfigState;
  readonly config: ConfigVersion;
}

/** Read from `proto_spec`, since the form of this type's `yaml_spec` changed in Talos 1.12. */
export const CONFIGS: Kind<ConfigResource> = {
  namespace: "config",
  type: "MachineConfigs.config.talos.dev",
  isLarge: true,
  read(resource) {
    const id = idOf(resource);
    if (id !== "v1alpha1" && id !== "persistent") return undefined;
    const version = Number(resource.metadata?.version);
    const spec = resource.spec?.protoSpec;
    if (!(Number.isSafeInteger(version) && version > 0 && spec?.length)) throw new TypeError("no version or no spec");
    // Talos keeps the bytes that it was given, and its YAML reader takes the UTF-16 that PowerShell writes.
    const config = configVersion(version, machine.MachineConfigSpec.decode(spec).yamlMarshalled);
    return { id: id === "persistent" ? id : "active", config };
  },
};

export function configStateOf(resources: readonly ConfigResource[]): ConfigState {
  return Object.fromEntries(resources.map(({ id, config }) => [id, config]));
}

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes);
}

/**
 * Go prints IPv6 in the canonical form already, but for IPv4-mapped addresses. Parsing it again is slow, and Node's
 * isIPv6 takes milliseconds to compile its pattern.
 */
function isCanonicalIpv6(text: string): boolean {
  if (!text.includes(":")) return false;
  const halves = text.split("::");
  const groups = halves.flatMap((half) => (half === "" ? [] : half.split(":")));
  const isWhole = halves.length === 1 ? groups.length === 8 : halves.length === 2 && groups.length < 8;
  return isWhole && groups.every((group) => /^[\da-f]{1,4}$/.test(group));
}

function ip(text: string): Ip {
  return isCanonicalIpv6(text) ? text : required(parseIp(text));
}

function cidr(text: string): Cidr {
  if (!text.includes(":")) return required(parseCidr(text));
  const [, address = "", length] = /^(.*)\/(\d+)$/.exec(text) ?? [];
  return isCanonicalIpv6(address) && Number(length) <= 128 ? text : required(parseCidr(text));
}

function required(text: string | undefined): string {
  if (!text) throw new TypeError("a field is missing or malformed");
  return text;
}

export function withoutUndefined<T extends object>(value: T): T {
  for (const key in value) if (value[key] === undefined) delete value[key];
  return value;
}
