import { ipOf } from "../../agent/src/model/address.ts";
import type { FakeNode } from "../fakes/machined/node.ts";
import type { Machine } from "./machine.ts";
import { USER_ADDRESSES } from "./user-config.ts";
import type { World } from "./world.ts";

/** The node's own addresses are the metadata's, the user's and the leases. */
function isOwn(ip: string, { editions }: Machine): boolean {
  const statics = [...editions.flatMap(({ addresses }) => addresses), ...USER_ADDRESSES];
  return ip.startsWith("100.64.") || statics.some((address) => ipOf(address) === ip);
}

/** Those on a NIC or above one. A bond or bridge with no member leads nowhere. */
export function ownAddresses({ network: { links, addresses } }: FakeNode, machine: Machine): string[] {
  const hasNic = (name: string | undefined): boolean => {
    const link = links.find((link) => link.name === name);
    if (link === undefined) return false;
    return (
      link.kind === "" || hasNic(link.parent) || links.some((other) => other.master === name && hasNic(other.name))
    );
  };
  const ips = addresses.filter(({ link, address }) => isOwn(ipOf(address), machine) && hasNic(link));
  return [...new Set(ips.map(({ address }) => ipOf(address)))];
}

/** Holds what one life of the agent tells the hypervisor to what the node has. */
export class ReportJudge {
  readonly #world: World;
  /** What the next report must have, unless the node has been without it: a report may lag. */
  #expected: string[] = [];
  readonly #lost = new Set<string>();

  constructor(world: World, signal: AbortSignal) {
    this.#world = world;
    this.atRest();
    let before = ownAddresses(world.node, world.machine);
    const follow = () => {
      const now = ownAddresses(world.node, world.machine);
      for (const ip of before) if (!now.includes(ip)) this.#lost.add(ip);
      before = now;
    };
    world.node.on("network", follow);
    signal.addEventListener("abort", () => world.node.off("network", follow));
  }

  checkList(list: string[]): void {
    for (const ip of list) this.#checkOwn(ip);
    const dropped = this.#expected.find(
      (ip) => !list.includes(ip) && !this.#lost.has(ip) && !this.#world.removals.isLeaving(ip),
    );
    if (dropped) this.#world.findings.violate("no address dropped", `[${list}] lacks ${dropped}`);
    this.#expected = list;
  }

  checkPrimary(ip: string): void {
    if (ip === "") this.checkList([]);
    else this.#checkOwn(ip);
  }

  /** Every event has arrived, so no earlier loss can explain a later report. */
  atRest(): void {
    const { node, machine } = this.#world;
    this.#expected = ownAddresses(node, machine);
    this.#lost.clear();
  }

  #checkOwn(ip: string): void {
    if (isOwn(ip, this.#world.machine)) return;
    this.#world.findings.violate("no VIP reported", `${ip} is not the node's own`);
  }
}
