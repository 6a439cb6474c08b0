import { parseAllDocuments, stringify } from "yaml";

/** What CAPHV makes of bootstrap data: its first document, merged with CAPHV's own keys, as a cloud-config. */
export function buriedByCaphv(config) {
  const own = {
    package_update: true,
    packages: ["qemu-guest-agent"],
    runcmd: [["systemctl", "enable", "--now", "qemu-guest-agent.service"]],
    ssh_authorized_keys: ["ssh-ed25519 AAAA demo"],
  };
  return `#cloud-config\n${stringify({ ...parseAllDocuments(config)[0].toJS(), ...own }, { sortMapEntries: true })}`;
}
