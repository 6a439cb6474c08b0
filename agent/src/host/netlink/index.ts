import { AgentError } from "../../model/error.ts";
import type { KernelItem, KernelNetwork } from "../../model/kernel-network.ts";
import { addAddress, removeAddress } from "./addresses.ts";
import { addVlan, findLink, type Link, removeLink, setMtu, setUp } from "./links.ts";
import { addRoute, removeRoute } from "./routes.ts";

/** Loads the addon at its first request, and holds no socket between two. */
export function openKernelNetwork(): KernelNetwork {
  return { add: async (item) => add(item), remove: async (item) => remove(item) };
}

function add(item: KernelItem): boolean {
  const base = findLink(item.base.name);
  if (base === undefined) throw new AgentError("unavailable", `the kernel has no link ${item.base.name}`);
  if (base.mac !== item.base.mac) {
    const macs = `${base.mac ?? "none"}, where Talos reported ${item.base.mac}`;
    throw new AgentError("unavailable", `the kernel's link ${base.name} has another MAC: ${macs}`);
  }
  const link = item.link === base.name ? base : findLink(item.link);
  if (link === undefined) {
    if (item.kind !== "vlan") throw new AgentError("unavailable", `the kernel has no link ${item.link}`);
    setUp(base);
    addVlan(item.link, base, item.vlanId);
    return true;
  }
  if (link !== base && !isVlanOf(item, link, base)) {
    throw new AgentError("refused", `the kernel's link ${link.name} is not VLAN ${item.vlanId} of ${base.name}`);
  }

  setUp(base);
  if (link !== base) setUp(link);
  switch (item.kind) {
    case "vlan":
      return false;
    case "mtu":
      return setMtu(link, item.mtu);
    case "address":
      return addAddress(link, item.address);
    case "route":
      return addRoute(link, item);
  }
}

/** If the link is gone, or another has its name, the item went with it. */
function remove(item: KernelItem): void {
  const base = findLink(item.base.name);
  if (base?.mac !== item.base.mac) return;
  const link = item.link === base.name ? base : findLink(item.link);
  if (link === undefined || (link !== base && !isVlanOf(item, link, base))) return;
  if (item.kind === "vlan" && link !== base) removeLink(link);
  if (item.kind === "address") removeAddress(link, item.address);
  if (item.kind === "route") removeRoute(link, item);
}

function isVlanOf({ vlanId }: KernelItem, { vlan }: Link, base: Link): boolean {
  return vlan?.parentIndex === base.index && vlan.id === vlanId;
}
