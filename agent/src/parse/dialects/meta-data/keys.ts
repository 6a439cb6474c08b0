import { defineKeys } from "../../document/section.ts";

// Instance metadata. Platforms add keys of their own, so unknown ones only get a warning.

/** LXD and Incus append the user's lines to their own. */
const LAST_WINS = ["instance-id", "uuid", "local-hostname", "hostname", "redact", "cleanup-guestinfo"];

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
  lastWins: LAST_WINS,
  refuse: "none",
} as const;

const NETWORK_SECTIONS = ["network-config", "config", "ethernets", "bonds", "bridges", "vlans", "vrfs"];

export const GUESTINFO = defineKeys({
  ...INSTANCE,
  read: [...INSTANCE.read, "network", "network.encoding", "redact", "cleanup-guestinfo"],
  quiet: [...INSTANCE.quiet, "wait-on-network"],
  vital: ["network"],
  misplaced: [{ names: NETWORK_SECTIONS, home: "under network" }],
});

export const NOCLOUD = defineKeys({
  ...INSTANCE,
  read: [...INSTANCE.read, "network-interfaces"],
  vital: ["network-interfaces"],
  misplaced: [{ names: ["network", ...NETWORK_SECTIONS], home: "in the file network-config" }],
});

export const OPENSTACK_META = defineKeys({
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
  lastWins: LAST_WINS,
  vital: ["network_config"],
  refuse: "none",
});
