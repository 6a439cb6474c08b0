import { ipOf } from "../../agent/src/model/address.ts";
import { USER_ADDRESSES } from "./user-config.ts";
import type { World } from "./world.ts";

/** The node's own addresses are the metadata's, the user's, those of a config that they pasted, and the leases. */
function isOwn(ip: string, { machine, sibling }: World): boolean {
  const editions = sibling ? [...machine.editions, sibling.edition] : machine.editions;
  const statics = [...editions.flatMap(({ addresses }) => addresses), ...USER_ADDRESSES];
  return ip.startsWith("100.64.") || statics.some((address) => ipOf(address) === ip);
}

/** Those on a NIC or above one. A bond or bridge with no member leads nowhere. */
export function ownAddresses(world: World): string[] {
  const { links, addresses } = world.node.network;
  const hasNic = (name: string | undefined): boolean => {
    const link = links.find((link) => link.name === name);
    if (link === undefined) return false;
    return (
      link.kind === "" || hasNic(link.parent) || links.some((other) => other.master === name && hasNic(other.name))
    );
  };
  const ips = addresses.filter(({ link, address }) => isOwn(ipOf(address), world) && hasNic(link));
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
    // Talos withdraws an address by its spec, also while the link is not there. The agent may hear of that late.
    const specs = () => Array.from(world.node.specs.addresses.values(), ({ address }) => ipOf(address));
    const lists = () => [ownAddresses(world), specs()];
    let before = lists();
    const follow = () => {
      const now = lists();
      for (const [index, list] of before.entries())
        for (const ip of list) if (!now[index]?.includes(ip)) this.#lost.add(ip);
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
    this.#expected = ownAddresses(this.#world);
    this.#lost.clear();
  }

  #checkOwn(ip: string): void {
    if (isOwn(ip, this.#world)) return;
    this.#world.findings.violate("no VIP reported", `${ip} is not the node's own`);
  }
}
