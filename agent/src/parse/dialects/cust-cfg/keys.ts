import { defineKeys } from "../../document/section.ts";

// A key such as `NAMESERVER|2` is listed without its number. Newer hosts may add keys, so none is refused.

export const CUST_NETWORK = defineKeys({
  read: ["HOSTNAME", "DOMAINNAME"],
  quiet: ["NETWORKING", "BOOTPROTO"],
  refuse: "none",
});

export const CUST_NIC_CONFIG = defineKeys({ read: ["NICS"], vital: ["NICS"], refuse: "none" });

export const CUST_NIC = defineKeys({
  read: [
    "MACADDR",
    "PRIMARY",
    "BOOTPROTO",
    "IPv4_MODE",
    "IPADDR",
    "NETMASK",
    "GATEWAY",
    "IPv6ADDR",
    "IPv6NETMASK",
    "IPv6GATEWAY",
  ],
  ignored: ["ONBOOT"],
  harmless: { ONBOOT: true },
  vital: ["BOOTPROTO", "IPADDR"],
  refuse: "none",
});

export const CUST_DNS = defineKeys({ read: ["NAMESERVER", "SUFFIX"], quiet: ["DNSFROMDHCP"], refuse: "none" });

export const CUST_SCRIPT = defineKeys({ read: [], ignored: ["SCRIPT-NAME"], refuse: "none" });

export const CUST_MISC = defineKeys({
  read: ["INSTANCE-ID"],
  quiet: ["MARKER-ID", "DEFAULT-RUN-POST-CUST-SCRIPT", "POST-GC-STATUS"],
  refuse: "none",
});

export const CUST_CLOUDINIT = defineKeys({ read: ["METADATA", "USERDATA"], refuse: "none" });
