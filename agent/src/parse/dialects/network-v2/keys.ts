import { defineKeys } from "../../document/section.ts";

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

export const V2 = defineKeys({
  misplaced: OF_A_LINK,
  read: ["version", "ethernets", "bonds", "bridges", "vlans", "vrfs", "routes", ...UNSUPPORTED_V2_SECTIONS],
  quiet: ["renderer"],
  vital: ["network"],
  ignored: ["openvswitch"],
});

export const V2_LINK = defineKeys({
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

export const V2_ETHERNET = defineKeys({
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

export const V2_AGGREGATE = defineKeys({ ...V2_LINK, read: [...V2_LINK.read, "interfaces", "parameters"] });
export const V2_VLAN = defineKeys({ ...V2_LINK, read: [...V2_LINK.read, "id", "link"] });
export const V2_VRF = defineKeys({ ...V2_LINK, read: [...V2_LINK.read, "interfaces", "table"] });
export const V2_MATCH = defineKeys({ read: ["macaddress", "name", "driver"], refuse: "all" });
export const V2_NAMESERVERS = defineKeys({ read: ["addresses", "search"], misplaced: OF_A_LINK });
export const V2_ADDRESS = defineKeys({
  read: [],
  ignored: ["label", "lifetime", "duplicate-address-detection"],
  harmless: { lifetime: "forever" },
});

export const V2_DHCP = defineKeys({
  read: ["route-metric", "use-routes", "use-dns", "use-hostname"],
  ignored: ["hostname", "send-hostname", "use-domains", "use-mtu", "use-ntp"],
  harmless: { "send-hostname": true, "use-domains": true, "use-mtu": true, "use-ntp": true },
  misplaced: OF_A_LINK,
});
