import { contains } from "../../agent/src/model/address.ts";
import { type Item, idOf, inForce } from "./items.ts";
import type { World } from "./world.ts";

const INVARIANT = "nothing goes without a reason";

/**
 * Holds the agent to the rule for taking things away. What one of its own calls takes from the node needs a reason.
 * What a re-apply, a try or a reboot takes has to come back, unless there is one.
 */
export class RemovalJudge {
  /** What the node has had through a calm spell, by id. */
  readonly held = new Map<string, Item>();
  readonly #world: World;
  #inForce = new Set<string>();
  /** What had a reason to go at any time since the last calm spell: the agent may act on what it saw a moment ago. */
  readonly #excused = new Set<Item>();
  #mayRelease = false;
  #hadPin = false;
  /** What was in force when the agent last asked for the config, and when it did before its last write. */
  #atLastRead = new Set<string>();
  #knownToWrite = new Set<string>();
  /** What was on a NIC that has been replaced. Only metadata can say where it goes. */
  readonly #stranded = new Set<string>();

  /** What a copied config has brought since the last calm spell. Its ledger marks those entries for replacing. */
  readonly #copied = new Set<string>();

  constructor(world: World) {
    this.#world = world;
  }

  /** Call whenever the kernel, the config or the metadata has changed. */
  observe(): void {
    const { node, machine, reasons, agentsCall, findings } = this.#world;
    const [before, now] = [this.#inForce, inForce(node)];
    this.#inForce = now;
    this.#hadPin = [...before].some((id) => id.startsWith("pin "));
    this.#mayRelease ||= reasons.config.mode === "release";
    const items = machine.editions.flatMap((edition) => edition.items);
    for (const item of items) if (!this.#excused.has(item) && reasons.for(item)) this.#excused.add(item);
    if (agentsCall === undefined) {
      if (this.#world.sentCopies.has(node.config)) for (const id of now.difference(before)) this.#copied.add(id);
      return;
    }
    for (const id of before) {
      // It came with a config that the agent overwrote unseen. config-judge.ts follows that race.
      if (agentsCall.startsWith("config") && !this.#knownToWrite.has(id)) continue;
      const sources = now.has(id) ? [] : items.filter((item) => idOf(item) === id);
      if (sources.length > 0 && !sources.some((item) => this.#mayGo(item))) {
        findings.violate(INVARIANT, `the agent's ${agentsCall} took the ${id}`);
      }
    }
  }

  /** Returns what to call when the answer arrives. */
  agentReadsConfig(): () => void {
    const items = this.#inForce;
    return () => {
      this.#atLastRead = items;
    };
  }

  agentSendsConfig(): void {
    this.#knownToWrite = this.#atLastRead;
  }

  /** Whether the address has a reason to go, so that the agent may be taking it away just now. */
  isLeaving(ip: string): boolean {
    if (this.#world.sibling?.edition.addresses.some((address) => address.startsWith(`${ip}/`))) return true;
    const isIt = ({ kind, value }: Item) => kind === "address" && value.startsWith(`${ip}/`);
    return this.#world.machine.editions.some(({ items }) => items.some((item) => isIt(item) && this.#mayGo(item)));
  }

  /** A pin holds a member's node IP, and a reset ends the membership. */
  reset(): void {
    for (const [id, { kind }] of this.held) if (kind === "pin") this.held.delete(id);
  }

  /** After a reset the kubelet may start before the agent can write, and the name that it has then is the member's. */
  joinedAnew(name: string | undefined): void {
    for (const [id, { kind, value }] of this.held) if (kind === "name" && value !== name) this.held.delete(id);
  }

  firstNicReplaced(): void {
    const { editions } = this.#world.machine;
    for (const item of editions.flatMap(({ items }) => items)) if (item.needsFirstNic) this.#stranded.add(idOf(item));
  }

  #mayGo(item: Item): boolean {
    const { boot, reasons, machine, node } = this.#world;
    if (this.#excused.has(item) || (this.#copied.has(idOf(item)) && !this.held.has(idOf(item)))) return true;
    // The kubelet started just before our name came, and the member goes back to the one that it joined with.
    if (item.kind === "name" && this.#world.identity.hasJoinedName && !this.held.has(idOf(item))) return true;
    // META names a link, so Talos gives the new NIC what was meant for the old one.
    if (this.#stranded.has(idOf(item)) && this.#world.agentsCall === "change of META") return true;
    if (this.#world.crossesWholeFile) return true;
    // A config that forbids it ends what was put in before it.
    if (boot?.firstMode === "report-only" || (reasons.config.mode === "report-only" && !reasons.isEstablished))
      return true;
    if (item.kind === "pin" && !this.#inForce.has(`address ${item.address}`)) return true;
    // Talos may have refused the config over the pin, which must not keep the address out. A lease that would be the
    // node IP without that pin goes with it.
    const needsPin = item.kind === "lease" && this.#hadPin && node.pins.length === 0;
    if ((item.kind === "pin" || needsPin) && boot?.judge.wasRefused) return true;
    // The kernel takes a link's routes with its address, which is judged by itself.
    const isBeside = (other: Item) => other.kind === "address" && other.isOnMainLink && other.family === item.family;
    const hasAddress = machine.editions.some(({ items }) =>
      items.some((other) => isBeside(other) && this.#inForce.has(idOf(other))),
    );
    if (item.kind === "route" && !hasAddress && !node.addresses().some((address) => contains(address, item.via ?? "")))
      return true;
    if (!this.#mayRelease) return false;
    // Talos's default DHCP runs only on a NIC that nothing else has set up. A node that has joined with that lease is
    // carried by it, and by nothing static beside it.
    const hasDefaultLease = (link: string) =>
      node.specs.operators.get(`dhcp4/${link}`)?.layer === "default" &&
      node.addresses(link).includes(`${node.nodeIp}/24`);
    const isBesideLease = item.kind !== "lease" && item.isOnFirstNic && hasDefaultLease(machine.nics[0]?.name ?? "");
    const carriesNode = item.isOnMainLink && item.family === 4 && item.kind !== "pin" && !isBesideLease;
    return !(boot?.hasJoined && (item.kind === "name" || carriesNode));
  }

  /** The agent has had ample time. If `isLong`, that is also enough for a write that is paused or was refused. */
  checkAtRest(isLong: boolean): void {
    const { reasons, machine, findings, boot, node } = this.#world;
    // A pin that has moved for a reason stays where it is now.
    for (const item of this.#excused) if (item.kind === "pin") this.held.delete(idOf(item));
    this.#excused.clear();
    if (this.#world.hasCaughtUp) this.#copied.clear();
    this.#mayRelease = false;
    this.observe();
    // After a change to keep-config, the old NIC's entry is still in the config and has the address.
    if (boot?.owed && reasons.isActive && (reasons.config.mode === "apply" || this.#world.modes.size === 1))
      this.#stranded.clear();
    if (!reasons.isActive || this.#world.isHandedOver) {
      this.held.clear();
      return;
    }
    for (const [id, item] of this.held) {
      const isDue = this.canBeHeld(item, isLong) && !this.#inForce.has(id);
      if (isDue && !reasons.for(item)) findings.violate(INVARIANT, `the ${id} has not come back`);
    }
    // A later edition may repeat a value that the node has from elsewhere, but the agent has not read it.
    const read = machine.editions.slice(0, reasons.accepted ? machine.editions.indexOf(reasons.accepted) + 1 : 0);
    for (const item of read.flatMap((edition) => edition.items)) {
      // Default DHCP gives a lease too, with no metadata.
      const isAgents = item.kind !== "lease" || (boot?.owed !== undefined && node.config !== undefined);
      if (!isAgents || this.#copied.has(idOf(item)) || !this.#inForce.has(idOf(item)) || reasons.for(item)) continue;
      this.held.set(idOf(item), item);
      reasons.isEstablished ||= item.isOnMainLink === true && this.#world.isConfigSettled;
    }
  }

  /** Whether anything that the agent may write to now can give the item. */
  canBeHeld(item: Item, isLong: boolean): boolean {
    const { node, reasons } = this.#world;
    if (this.#stranded.has(idOf(item))) return false;
    if (item.kind === "pin" && !this.#inForce.has(`address ${item.address}`)) return false;
    // Under keep-config nothing can pin the node IP, so an address that would take its place is left out.
    const [first = ""] = this.#world.machine.edition.addresses;
    const isOutranking = item.isOnMainLink && item.family === 4 && this.#world.identity.wouldOutrank(first);
    if (reasons.config.mode === "keep-config" && isOutranking && !this.held.has(idOf(item))) return false;
    // A member keeps the lease that it joined with, and a NIC in a bond or bridge has none.
    const hasNodeIp = (link: string) => node.addresses(link).includes(`${node.nodeIp}/24`);
    if (node.nodeIp?.startsWith("100.64.") && item.members?.some(hasNodeIp)) return false;
    // Metadata only adds to an adopted node, and its name servers would replace those of a lease.
    const hasLease = node.addresses().some((address) => address.startsWith("100.64."));
    if (item.kind === "name server" && hasLease && this.#world.membership.wasAdopted) return false;
    // Linux takes one default route of a metric, and netlink leaves a lease's or a copied config's where it is.
    const isTalos = ({ to, via }: { to: string; via?: string }) =>
      to === "0.0.0.0/0" && (via?.startsWith("100.64.") || this.#world.sentCopies.has(node.config));
    const isTaken = item.kind === "route" && item.family === 4 && node.network.routes.some(isTalos);
    // A pasted config's name and name servers outrank those in META.
    const isOutranked =
      (item.kind === "name" && /^ *hostname: /m.test(node.config ?? "")) ||
      (item.kind === "name server" && this.#world.sentCopies.has(node.config));
    // Only the config can hold a pin, and with it an address that would otherwise be the node IP.
    const isPinnedOut = isOutranking && node.stateConfig?.includes("validSubnets");
    const needsPin =
      item.kind === "pin" || (item.kind === "lease" ? this.#world.identity.wouldOutrank(item.value) : isPinnedOut);
    if (node.platform === "metal" ? !needsPin && !isOutranked : !item.needsConfig && !isTaken) return true;
    // The rest waits for a write of the config, which may be paused or refused for minutes.
    return isLong && reasons.config.mode === "apply" && this.#world.isConfigSettled;
  }
}
