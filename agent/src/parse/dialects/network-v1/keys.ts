import { defineKeys } from "../../document/section.ts";

export const V1 = defineKeys({ read: ["version", "config"], vital: ["network"] });

export const V1_LINK = defineKeys({
  read: ["type", "name", "mac_address", "mtu", "subnets", "accept-ra", "optional", "params"],
  quiet: ["id", "wakeonlan", "keep_configuration"],
  misplaced: [{ names: ["address", "netmask", "gateway", "routes"], home: "in an item of subnets" }],
});

export const V1_BOND = defineKeys({ ...V1_LINK, read: [...V1_LINK.read, "bond_interfaces"] });
export const V1_BRIDGE = defineKeys({ ...V1_LINK, read: [...V1_LINK.read, "bridge_interfaces"] });
export const V1_VLAN = defineKeys({ ...V1_LINK, read: [...V1_LINK.read, "vlan_link", "vlan_id"] });
export const V1_PHYSICAL_PARAMS = defineKeys({ read: [], quiet: ["driver", "device_id"] });
export const V1_NAMESERVER = defineKeys({ read: ["type", "address", "search"], quiet: ["interface"] });
