import type { Keys } from "./document/section.ts";

// Every key of every dialect. The table in docs/metadata.md is tested against these lists.

function keys<const Read extends string>(table: Keys<Read>): Keys<Read> {
  return table;
}

// Instance metadata. Platforms add keys of their own, so nothing unknown is refused there.

const INSTANCE = {
  read: ["instance-id", "local-hostname", "hostname"],
  quiet: [
    "provider-id",
    "kubernetes-version",
    "instance-type",
    "dsmode",
    "cloud-name",
    "availability-zone",
    "region",
    "zone",
  ],
  ignored: ["public-keys", "public-keys-data", "seedfrom"],
  refuse: "none",
} as const;

const NETWORK_SECTIONS = ["network-config", "config", "ethernets", "bonds", "bridges", "vlans", "vrfs"];

export const GUESTINFO = keys({
  ...INSTANCE,
  read: [...INSTANCE.read, "network", "network.encoding", "redact", "cleanup-guestinfo"],
  quiet: [...INSTANCE.quiet, "wait-on-network"],
  misplaced: [{ names: NETWORK_SECTIONS, home: "under network" }],
});

export const NOCLOUD = keys({
  ...INSTANCE,
  read: [...INSTANCE.read, "network-interfaces"],
  misplaced: [{ names: ["network", ...NETWORK_SECTIONS], home: "in the file network-config" }],
});

export const OPENSTACK_META = keys({
  read: ["uuid", "instance-id", "local-hostname", "hostname", "network_config"],
  quiet: [
    "name",
    "launch_index",
    "availability_zone",
    "project_id",
    "devices",
    "dedicated_cpus",
    "random_seed",
    "meta",
    "instance_type",
  ],
  ignored: ["public_keys", "keys", "admin_pass", "files"],
  refuse: "none",
});

export const OVF = keys({
  read: [
    "instance-id",
    "local-hostname",
    "hostname",
    "network-config",
    "user-data",
    "metadata",
    "metadata.encoding",
    "userdata",
    "userdata.encoding",
  ],
  quiet: ["talos.config"],
  ignored: ["public-keys", "password", "seedfrom"],
  refuse: "none",
});

export const CLOUD_CONFIG = keys({ read: ["hostname", "fqdn", "prefer_fqdn_over_hostname", "preserve_hostname"] });

export const WRAPPER = keys({ read: ["network"], refuse: "none" });

// Network config version 2.

export const UNSUPPORTED_V2_SECTIONS = [
  "wifis",
  "modems",
  "tunnels",
  "dummy-devices",
  "virtual-ethernets",
  "nm-devices",
] as const;

/** Indented wrongly and ignored, one of these would leave a NIC without its address or its route. */
const LINK_ESSENTIALS = ["match", "addresses", "gateway4", "gateway6", "dhcp4", "dhcp6", "nameservers", "routes"];
const OF_A_LINK = [{ names: LINK_ESSENTIALS, home: "directly under a link" }];

export const V2 = keys({
  misplaced: OF_A_LINK,
  read: ["version", "ethernets", "bonds", "bridges", "vlans", "vrfs", "routes", ...UNSUPPORTED_V2_SECTIONS],
  quiet: ["renderer"],
  ignored: ["openvswitch"],
});

export const V2_LINK = keys({
  read: [
    "addresses",
    "gateway4",
    "gateway6",
    "routes",
    "routing-policy",
    "nameservers",
    "dhcp4",
    "dhcp6",
    "dhcp4-overrides",
    "dhcp6-overrides",
    "accept-ra",
    "mtu",
    "macaddress",
    "optional",
    "activation-mode",
  ],
  quiet: ["renderer", "wakeonlan", "critical", "optional-addresses"],
  ignored: [
    "dhcp-identifier",
    "link-local",
    "ignore-carrier",
    "ipv6-mtu",
    "ipv6-privacy",
    "ipv6-address-generation",
    "ipv6-address-token",
    "ra-overrides",
    "neigh-suppress",
    "hairpin",
    "port-mac-learning",
    "openvswitch",
    "networkmanager",
  ],
  harmless: { "dhcp-identifier": "mac", "ipv6-privacy": false, "ipv6-address-generation": "eui64" },
  misplaced: [
    { names: ["to", "via", "metric", "on-link"], home: "in an item of routes" },
    { names: ["search"], home: "under nameservers" },
    { names: ["route-metric"], home: "under dhcp4-overrides or dhcp6-overrides" },
  ],
});

export const V2_ETHERNET = keys({
  ...V2_LINK,
  read: [...V2_LINK.read, "match", "set-name"],
  ignored: [
    ...(V2_LINK.ignored ?? []),
    "auth",
    "emit-lldp",
    "link",
    "virtual-function-count",
    "embedded-switch-mode",
    "delay-virtual-functions-rebind",
    "infiniband-mode",
    "receive-checksum-offload",
    "transmit-checksum-offload",
    "tcp-segmentation-offload",
    "tcp6-segmentation-offload",
    "generic-segmentation-offload",
    "generic-receive-offload",
    "large-receive-offload",
  ],
});

export const V2_AGGREGATE = keys({ ...V2_LINK, read: [...V2_LINK.read, "interfaces", "parameters"] });
export const V2_VLAN = keys({ ...V2_LINK, read: [...V2_LINK.read, "id", "link"] });
export const V2_VRF = keys({ ...V2_LINK, read: [...V2_LINK.read, "interfaces", "table"] });
export const V2_MATCH = keys({ read: ["macaddress", "name", "driver"], refuse: "all" });
export const V2_NAMESERVERS = keys({ read: ["addresses", "search"], misplaced: OF_A_LINK });
export const V2_ADDRESS = keys({
  read: [],
  ignored: ["label", "lifetime", "duplicate-address-detection"],
  harmless: { lifetime: "forever" },
});

export const V2_DHCP = keys({
  read: ["route-metric", "use-routes", "use-dns", "use-hostname"],
  ignored: ["hostname", "send-hostname", "use-domains", "use-mtu", "use-ntp"],
  harmless: { "send-hostname": true, "use-domains": true, "use-mtu": true, "use-ntp": true },
  misplaced: OF_A_LINK,
});

export const V2_ROUTE = keys({
  read: ["to", "via", "from", "metric", "table", "mtu", "on-link", "type", "scope"],
  ignored: ["congestion-window", "advertised-receive-window", "advertised-mss"],
  refuse: "all",
});

export const V2_RULE = keys({
  read: ["from", "to", "table", "priority", "mark", "type-of-service", "iif", "oif", "type"],
  refuse: "all",
});

// Bond and bridge parameters, under netplan's names and the kernel's. A `bond-` or `bridge-` before one is dropped.

export const BOND = keys({
  read: [
    "mode",
    "mii-monitor-interval",
    "miimon",
    "up-delay",
    "updelay",
    "down-delay",
    "downdelay",
    "lacp-rate",
    "transmit-hash-policy",
    "xmit-hash-policy",
    "ad-select",
    "min-links",
    "arp-interval",
    "arp-validate",
    "arp-all-targets",
    "primary-reselect-policy",
    "primary-reselect",
    "fail-over-mac-policy",
    "fail-over-mac",
    "all-members-active",
    "all-slaves-active",
    "gratuitous-arp",
    "gratuitious-arp",
    "num-grat-arp",
    "num-unsol-na",
    "packets-per-member",
    "packets-per-slave",
    "resend-igmp",
    "learn-packet-interval",
    "lp-interval",
  ],
  quiet: ["slaves", "master"],
  ignored: [
    "primary",
    "active-slave",
    "arp-ip-targets",
    "arp-ip-target",
    "use-carrier",
    "tlb-dynamic-lb",
    "ad-actor-system",
    "ad-actor-sys-prio",
    "ad-user-port-key",
    "peer-notif-delay",
  ],
  harmless: { "use-carrier": true },
});

export const BRIDGE = keys({
  read: ["stp"],
  quiet: ["ports"],
  ignored: [
    "ageing-time",
    "aging-time",
    "ageing",
    "priority",
    "bridgeprio",
    "port-priority",
    "portprio",
    "forward-delay",
    "fd",
    "hello-time",
    "hello",
    "max-age",
    "maxage",
    "path-cost",
    "pathcost",
    "gcint",
    "hw",
    "maxwait",
    "waitport",
  ],
});

// Network config version 1.

export const V1 = keys({ read: ["version", "config"] });

export const V1_LINK = keys({
  read: ["type", "name", "mac_address", "mtu", "subnets", "accept-ra", "optional", "params"],
  quiet: ["id", "wakeonlan", "keep_configuration"],
  misplaced: [{ names: ["address", "netmask", "gateway", "routes"], home: "in an item of subnets" }],
});

export const V1_BOND = keys({ ...V1_LINK, read: [...V1_LINK.read, "bond_interfaces"] });
export const V1_BRIDGE = keys({ ...V1_LINK, read: [...V1_LINK.read, "bridge_interfaces"] });
export const V1_VLAN = keys({ ...V1_LINK, read: [...V1_LINK.read, "vlan_link", "vlan_id"] });
export const V1_PHYSICAL_PARAMS = keys({ read: [], quiet: ["driver", "device_id"] });
export const V1_NAMESERVER = keys({ read: ["type", "address", "search"], quiet: ["interface"] });

export const V1_SUBNET = keys({
  read: [
    "type",
    "address",
    "ip_address",
    "netmask",
    "prefix",
    "gateway",
    "metric",
    "mtu",
    "routes",
    "dns_nameservers",
    "dns_search",
  ],
  quiet: ["ipv4", "ipv6", "broadcast", "network"],
  ignored: ["control", "pointopoint", "scope"],
  harmless: { control: "auto", scope: "global" },
});

export const V1_ROUTE = keys({
  read: [
    "type",
    "destination",
    "network",
    "netmask",
    "prefix",
    "gateway",
    "metric",
    "table",
    "mtu",
    "on-link",
    "onlink",
  ],
  refuse: "all",
});

// OpenStack's network_data.json.

export const OPENSTACK = keys({ read: ["links", "networks", "services"], quiet: ["version"] });

export const OPENSTACK_LINK = keys({
  read: ["id", "type", "name", "ethernet_mac_address", "mtu", "bond_links", "vlan_link", "vlan_id", "vlan_mac_address"],
  quiet: ["vif_id", "neutron_port_id"],
});

export const OPENSTACK_NETWORK = keys({
  ...V1_SUBNET,
  read: [...V1_SUBNET.read, "link", "services"],
  quiet: [...(V1_SUBNET.quiet ?? []), "id", "network_id", "neutron_network_id"],
});

export const OPENSTACK_ROUTE = keys({ ...V1_ROUTE, read: [...V1_ROUTE.read, "services"], refuse: "misspelt" });
export const OPENSTACK_SERVICE = keys({ read: ["type", "address", "search"] });

// Debian's interfaces format.

export const INTERFACES = keys({
  read: [
    "address",
    "netmask",
    "gateway",
    "metric",
    "mtu",
    "hwaddress",
    "dns-nameservers",
    "dns-nameserver",
    "dns-search",
    "dns-domain",
    "accept_ra",
    "bond-slaves",
    "slaves",
    "bond-master",
    "bridge_ports",
    "vlan-raw-device",
    "vlan_id",
  ],
  quiet: ["broadcast", "network"],
  ignored: ["pointopoint", "scope", "hostname", "autoconf", "privext", "ethernet-wol"],
});
