import { defineKeys } from "../../document/section.ts";

export const INTERFACES = defineKeys({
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
