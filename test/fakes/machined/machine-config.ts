import { parseAllDocuments } from "yaml";
import { Status, StatusError } from "./status.ts";

// biome-ignore lint/suspicious/noExplicitAny: YAML whose keys have been checked against the tables below
export type Doc = Record<string, any>;

export interface MachineConfig {
  text: string;
  v1alpha1?: Doc;
  documents: Doc[];
}

/** Known keys. A nested shape describes a map or each item of a list; what lies under `true` is not looked into. */
type Shape = { [key: string]: Shape | true };

function shape(keys: string, nested: Shape = {}): Shape {
  return { ...Object.fromEntries(keys.split(/\s+/).map((key) => [key, true])), ...nested };
}

const SELECTOR = shape("busPath hardwareAddr permanentAddr pciID driver physical");
const ADDRESSING = shape("addresses cidr mtu dhcp", {
  routes: shape("network gateway source metric mtu"),
  dhcpOptions: shape("routeMetric ipv4 ipv6 duidv6"),
  vip: shape("ip equinixMetal hcloud"),
});
const DEVICE = shape("interface ignore dummy wireguard", {
  ...ADDRESSING,
  deviceSelector: SELECTOR,
  vlans: shape("vlanId", ADDRESSING),
  bridge: shape("interfaces", { stp: shape("enabled"), vlan: shape("vlanFiltering") }),
  bridgePort: shape("master"),
  bond: shape(
    `interfaces arpIPTarget mode xmitHashPolicy lacpRate adActorSystem arpValidate arpAllTargets primary primaryReselect
     failOverMac adSelect miimon updelay downdelay arpInterval resendIgmp minLinks lpInterval packetsPerSlave
     numPeerNotif tlbDynamicLb allSlavesActive useCarrier adActorSysPrio adUserPortKey peerNotifyDelay`,
    { deviceSelectors: SELECTOR },
  ),
});
const V1ALPHA1 = shape("version debug persist", {
  machine: shape(
    `type token ca acceptedCAs certSANs controlPlane pods disks install files env time sysctls sysfs registries
     systemDiskEncryption features udev logging kernel seccompProfiles baseRuntimeSpecOverrides nodeLabels
     nodeAnnotations nodeTaints`,
    {
      network: shape("hostname nameservers searchDomains extraHostEntries kubespan disableSearchDomain", {
        interfaces: DEVICE,
      }),
      kubelet: shape(
        `image clusterDNS extraArgs extraMounts extraConfig credentialProviderConfig registerWithFQDN
         defaultRuntimeSeccompProfileEnabled skipNodeRegistration disableManifestsDirectory`,
        { nodeIP: shape("validSubnets") },
      ),
    },
  ),
  cluster: shape(
    `id secret controlPlane clusterName network token aescbcEncryptionSecret secretboxEncryptionSecret ca acceptedCAs
     aggregatorCA serviceAccount apiServer controllerManager proxy scheduler discovery coreDNS externalCloudProvider
     extraManifests extraManifestHeaders inlineManifests adminKubeconfig allowSchedulingOnMasters
     allowSchedulingOnControlPlanes`,
    { etcd: shape("image ca extraArgs subnet advertisedSubnets listenSubnets") },
  ),
});

const LINK = shape("name up mtu multicast", {
  addresses: shape("address routePriority"),
  routes: shape("destination gateway source metric mtu table"),
});
const DHCP = shape("name routeMetric ignoreHostname clientIdentifier duidRaw");

/** The minor release that brought each kind, and its keys where the agent may write it. */
const KINDS: Record<string, [since: number, keys?: Shape]> = {
  ...since(10, "EthernetConfig EventSinkConfig KmsgLogConfig KubeSpanEndpointsConfig NetworkDefaultActionConfig"),
  ...since(10, "NetworkRuleConfig SideroLinkConfig TrustedRootsConfig UserVolumeConfig VolumeConfig"),
  ...since(10, "PCIDriverRebindConfig WatchdogTimerConfig"),
  ...since(11, "ExistingVolumeConfig RawVolumeConfig SwapVolumeConfig ZswapConfig"),
  ...since(12, "HCloudVIPConfig OOMConfig StaticHostConfig TimeSyncConfig WireguardConfig"),
  ...since(12, "RegistryAuthConfig RegistryMirrorConfig RegistryTLSConfig"),
  ...since(13, "BlackholeRouteConfig EnvironmentConfig ExternalVolumeConfig KubeSpanConfig TCPProbeConfig"),
  ...since(14, "BGPInstanceConfig DiscoveryIdentityConfig DiscoveryServiceConfig HTTPProbeConfig VethConfig"),
  ...since(14, "KernelModuleConfig SecurityProfileConfig SysctlConfig UnattendedInstallConfig"),
  ExtensionServiceConfig: [10, shape("name environment", { configFiles: shape("content mountPath") })],
  LinkConfig: [12, LINK],
  DummyLinkConfig: [12, shape("hardwareAddr", LINK)],
  LinkAliasConfig: [12, shape("name", { selector: shape("match") })],
  DHCPv4Config: [12, DHCP],
  DHCPv6Config: [12, DHCP],
  HostnameConfig: [12, shape("auto hostname")],
  ResolverConfig: [12, { nameservers: shape("address"), searchDomains: shape("domains disableDefault") }],
  Layer2VIPConfig: [12, shape("name link")],
  VLANConfig: [12, shape("vlanID vlanMode parent", LINK)],
  BridgeConfig: [12, shape("hardwareAddr links", { ...LINK, stp: shape("enabled"), vlan: shape("filtering") })],
  BondConfig: [
    12,
    shape(
      `hardwareAddr links bondMode miimon updelay downdelay useCarrier xmitHashPolicy arpInterval arpIpTargets
       nsIp6Targets arpValidate arpAllTargets lacpRate failOverMac adSelect adActorSysPrio adUserPortKey adLACPActive
       primaryReselect resendIGMP minLinks lpInterval packetsPerSlave numPeerNotif tlbLogicalLb allSlavesActive
       peerNotifDelay missedMax`,
      LINK,
    ),
  ],
  VRFConfig: [13, shape("hardwareAddr links table", LINK)],
  RoutingRuleConfig: [13, shape("name src dst table action iifName oifName fwMark fwMask")],
  KubeNodeConfig: [14, shape("labels annotations taints nodeIP registerWithFQDN skipNodeRegistration")],
};

const ADDED_IN_14: Record<string, Shape> = {
  DHCPv4Config: shape("ignoreRoutes"),
  ResolverConfig: shape("hostDNS", { nameservers: shape("address protocol tlsServerName") }),
};

function since(minor: number, kinds: string): typeof KINDS {
  return Object.fromEntries(kinds.split(" ").map((kind) => [kind, [minor]]));
}

/** A simulation reads the same documents over and over. */
const parsedDocuments = new Map<string, Doc[]>();

export function documentsOf(text: string): Doc[] {
  if (parsedDocuments.size > 1000) parsedDocuments.clear();
  // A directive belongs to the document after it.
  return (/^%/m.test(text) ? [text] : text.split(/^(?=---\n)/m)).flatMap((part) => {
    const documents = parsedDocuments.get(part) ?? parseDocuments(part);
    parsedDocuments.set(part, documents);
    return structuredClone(documents);
  });
}

function parseDocuments(text: string): Doc[] {
  const values = parseAllDocuments(text, { merge: true }).map((parsed) => {
    if (parsed.errors[0]) throw undecodable(`decode error: yaml: ${parsed.errors[0].message}`);
    return parsed.toJS({ maxAliasCount: -1 });
  });
  return values.filter((value) => value !== null);
}

/** Reads a config as Talos 1.`minor` does. Like Talos's, the errors quote the config. */
export function decodeConfig(text: string, minor: number): MachineConfig {
  const config: MachineConfig = { text, documents: [] };
  const seen = new Set<string>();
  for (const document of documentsOf(text)) {
    if (typeof document !== "object" || Array.isArray(document)) throw undecodable("expected a YAML document");
    const { apiVersion, kind, ...body } = document;
    const id = `${apiVersion ?? ""}/${kind ?? "v1alpha1"}/${body.name ?? ""}`;
    if (seen.has(id)) throw undecodable(`duplicate document ${id} is not allowed`);
    seen.add(id);
    const problem = kind === undefined ? checkV1alpha1(document) : checkDocument(apiVersion, kind, body, minor);
    if (problem) throw undecodable(`error decoding document ${id}: ${problem}`);
    if (kind === undefined) config.v1alpha1 = document;
    else config.documents.push(document);
  }
  if (seen.size === 0) throw undecodable("config not found");
  return config;
}

function checkV1alpha1(document: Doc): string | undefined {
  return "apiVersion" in document ? "missing kind" : unknownKeys(document, V1ALPHA1);
}

function checkDocument(apiVersion: unknown, kind: string, body: Doc, minor: number): string | undefined {
  if (apiVersion === undefined) return "missing apiVersion";
  // Talos 1.14 moves the cluster's settings into many Kube… documents, none of which the stand-in looks into.
  const [first, keys] = KINDS[kind] ?? [kind.startsWith("Kube") ? 14 : Infinity];
  if (apiVersion !== "v1alpha1" || first > minor) return `"${kind}" "${apiVersion}": not registered`;
  if (body.routes?.some((route: Doc) => route.table > 255)) return "a table does not belong to RoutingTable values";
  return keys && unknownKeys(body, { ...keys, ...(minor >= 14 && ADDED_IN_14[kind]) });
}

function unknownKeys(value: unknown, known: Shape): string | undefined {
  if (value === null) return undefined;
  if (Array.isArray(value)) return value.map((item) => unknownKeys(item, known)).find(Boolean);
  if (typeof value !== "object") return `cannot unmarshal \`${value}\` into a map`;
  for (const [key, child] of Object.entries(value)) {
    const expected = Object.hasOwn(known, key) ? known[key] : undefined;
    if (!expected) return `unknown keys found during decoding:\n${key}: ${JSON.stringify(child)}`;
    const problem = expected === true ? undefined : unknownKeys(child, expected);
    if (problem) return problem;
  }
  return undefined;
}

function undecodable(message: string): StatusError {
  return new StatusError(Status.invalidArgument, message);
}

export function ofKind(config: MachineConfig | undefined, ...kinds: string[]): Doc[] {
  return config?.documents.filter(({ kind }) => kinds.includes(kind)) ?? [];
}

export const LINK_KINDS = [
  "LinkConfig",
  "BondConfig",
  "BridgeConfig",
  "VLANConfig",
  "DummyLinkConfig",
  "WireguardConfig",
  "VRFConfig",
  "VethConfig",
];
