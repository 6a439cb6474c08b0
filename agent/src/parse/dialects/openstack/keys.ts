import { defineKeys } from "../../document/section.ts";
import { V1_ROUTE, V1_SUBNET } from "../../network/keys.ts";

export const OPENSTACK = defineKeys({ read: ["links", "networks", "services"], quiet: ["version"] });

export const OPENSTACK_LINK = defineKeys({
  read: ["id", "type", "name", "ethernet_mac_address", "mtu", "bond_links", "vlan_link", "vlan_id", "vlan_mac_address"],
  quiet: ["vif_id", "neutron_port_id"],
});

export const OPENSTACK_NETWORK = defineKeys({
  ...V1_SUBNET,
  read: [...V1_SUBNET.read, "link", "services"],
  quiet: [...(V1_SUBNET.quiet ?? []), "id", "network_id", "neutron_network_id"],
});

export const OPENSTACK_ROUTE = defineKeys({ ...V1_ROUTE, read: [...V1_ROUTE.read, "services"], refuse: "misspelt" });
export const OPENSTACK_SERVICE = defineKeys({ read: ["type", "address", "search"] });
