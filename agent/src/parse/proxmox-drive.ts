import type { Intent } from "../model/intent.ts";

/**
 * Proxmox fills its cloud-init drive even for a VM that has no `ipconfig`: with a SHA-1 as the instance id, and with its
 * own name servers as the whole network. Such a drive stands beside CAPMOX's disc, and stays when that is ejected, so it
 * must neither compete with the disc nor count as a network that lacks the node's address.
 */
export function isProxmoxDriveWithoutNics({ instanceId = "", network }: Intent): boolean {
  return /^[0-9a-f]{40}$/.test(instanceId) && network?.links.length === 0 && network.nameservers.length > 0;
}
