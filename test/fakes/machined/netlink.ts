import { AgentError } from "../../../agent/src/model/error.ts";
import type { KernelItem, KernelNetwork } from "../../../agent/src/model/kernel-network.ts";
import { isReachable, type KernelState, type KernelTables, placeOf } from "./kernel.ts";
import type { RouteSpec } from "./network-specs.ts";

interface Machine {
  readonly network: KernelState;
  readonly tables: KernelTables;
  reconcile(): void;
}

/** The agent's netlink port, on the stand-in's kernel. */
export class SimulatedNetlink implements KernelNetwork {
  /** Every request, across boots. */
  readonly calls: { action: "add" | "remove"; item: KernelItem }[] = [];
  /** How many of them changed the kernel. */
  changes = 0;
  /** While true, the agent lacks CAP_NET_ADMIN. */
  denied = false;
  readonly #node: Machine;

  constructor(node: Machine) {
    this.#node = node;
  }

  async add(item: KernelItem): Promise<boolean> {
    this.#admit("add", item);
    const { tables, network } = this.#node;
    if (!this.#hasBase(item)) throw new AgentError("unavailable", `no link ${item.base.name} has ${item.base.mac}`);
    if (item.kind !== "vlan" && !this.#link(item.link)) throw new AgentError("unavailable", `no link ${item.link}`);
    if (!this.#link(item.base.name)?.up) {
      tables.raised.add(item.base.name);
      this.#node.reconcile();
    }
    if (this.#has(item)) return false;
    if (item.kind === "vlan") {
      if (network.links.some(({ parent, vlanId }) => parent === item.base.name && vlanId === item.vlanId)) {
        throw new AgentError("refused", `${item.link}: EEXIST`);
      }
      tables.foreignLinks.push({ name: item.link, kind: "vlan", parent: item.base.name, vlanId: item.vlanId });
    } else if (item.kind === "mtu") {
      if (item.mtu > (this.#link(this.#link(item.link)?.parent)?.mtu ?? item.mtu)) {
        throw new AgentError("refused", `${item.link}: ERANGE`);
      }
      tables.mtus.set(item.link, item.mtu);
    } else if (item.kind === "address") {
      tables.foreignAddresses.push({ link: item.link, address: item.address });
    } else this.#addRoute(routeOf(item));
    this.changes++;
    this.#node.reconcile();
    return true;
  }

  async remove(item: KernelItem): Promise<void> {
    this.#admit("remove", item);
    if (!this.#hasBase(item) || !this.#has(item)) return;
    const { tables } = this.#node;
    if (item.kind === "vlan") tables.foreignLinks = tables.foreignLinks.filter(({ name }) => name !== item.link);
    if (item.kind === "address") tables.deleteAddress(item);
    if (item.kind === "route") tables.deleteRoute(routeOf(item));
    this.changes++;
    this.#node.reconcile();
  }

  #admit(action: "add" | "remove", item: KernelItem): void {
    this.calls.push({ action, item });
    if (this.denied) throw new AgentError("unsupported", "netlink: EPERM");
  }

  #link(name: string | undefined) {
    return this.#node.network.links.find((link) => link.name === name);
  }

  #hasBase({ base }: KernelItem): boolean {
    return this.#link(base.name)?.mac === base.mac;
  }

  #has(item: KernelItem): boolean {
    const { addresses, routes } = this.#node.network;
    if (item.kind === "vlan") return this.#link(item.link) !== undefined;
    if (item.kind === "mtu") return this.#link(item.link)?.mtu === item.mtu;
    if (item.kind === "address")
      return addresses.some((held) => held.link === item.link && held.address === item.address);
    return routes.some(
      (held) => placeOf(held) === placeOf(routeOf(item)) && held.link === item.link && held.via === item.via,
    );
  }

  #addRoute(route: RouteSpec): void {
    const { network, tables } = this.#node;
    if (!isReachable(route, network.routes)) throw new AgentError("refused", `route to ${route.to}: ENETUNREACH`);
    if (tables.routes.some((held) => placeOf(held) === placeOf(route))) {
      throw new AgentError("refused", `route to ${route.to}: EEXIST`);
    }
    tables.routes.push(route);
  }
}

function routeOf({ link, to, via, from, metric }: KernelItem & { kind: "route" }): RouteSpec {
  return { link, to, via, from, metric, table: "main" };
}
