import { defineKeys } from "../document/section.ts";

// The keys of the parts that this folder reads for the dialects: routes, rules, subnets, bonds and bridges.

export const V2_ROUTE = defineKeys({
  read: ["to", "via", "from", "metric", "table", "mtu", "on-link", "type", "scope"],
  ignored: ["congestion-window", "advertised-receive-window", "advertised-mss"],
  refuse: "all",
});

export const V2_RULE = defineKeys({
  read: ["from", "to", "table", "priority", "mark", "type-of-service", "iif", "oif", "type"],
  refuse: "all",
});

export const V1_SUBNET = defineKeys({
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

export const V1_ROUTE = defineKeys({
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

// Bond and bridge parameters, under netplan's names and the kernel's. A `bond-` or `bridge-` before one is dropped.

export const BOND = defineKeys({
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

export const BRIDGE = defineKeys({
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
