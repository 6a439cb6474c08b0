import { contains, ipOf } from "../../agent/src/model/address.ts";
import { CROSSED_WRITE } from "./agent-calls.ts";
import type { Edition } from "./metadata.ts";
import { VALUES } from "./user-config.ts";
import type { World } from "./world.ts";

const INVARIANT = "a member stays who it is";
/** Time for the agent to see a change and answer it, with slow messages. */
const SOON_MS = 10_000;
const USERS_NAME = VALUES.name.replace("hostname: ", "");
/** These edits give no IPv4 address and take none away. */
const HARMLESS = [VALUES.mtu, VALUES.ipv6, VALUES.nameserver, VALUES.name];

const isGenerated = (name: string) => name.startsWith("talos-");

/**
 * Holds a member to the name and the node IP that its kubelet has run with, whoever gave them. No call of the agent's
 * may change them without a reason, and what a config takes has to be back within seconds.
 */
export class IdentityJudge {
  readonly #world: World;
  /** What the member may have joined with. There are several if it changed before the agent had time to record it. */
  #names = new Set<string>();
  /** The same, and each node IP that it has since had for a reason. */
  #ips = new Set<string>();
  /** The node IP of the last calm spell. */
  #ip: string | undefined;
  /** The agent has seen the kubelet run, or has found the machine installed. */
  #isKnown = false;
  /** The user or the metadata has changed the network, and the agent may not have caught up. */
  #mayMove = false;
  #edits = "";
  #edition: Edition | undefined;
  #before: { name?: string; ip?: string } = {};
  #cancel: (() => void) | undefined;

  constructor(world: World) {
    this.#world = world;
  }

  /** After a reset or a cloning. */
  forget(): void {
    [this.#names, this.#ips, this.#ip, this.#isKnown] = [new Set(), new Set(), undefined, false];
  }

  nicReplaced(): void {
    this.#mayMove = true;
  }

  poweredOn(): void {
    const { isRecorded, isAdopted, isInDoubt } = this.#world.membership;
    this.#before = {};
    this.#isKnown = isRecorded || (isAdopted && !isInDoubt && this.#names.size > 0);
    if (isAdopted) this.#edition = undefined;
  }

  /** Call after each pass over the kernel, and when the kubelet starts. */
  observe(): void {
    const { node, boot, agentsCall, findings, membership } = this.#world;
    this.#followReasons();
    const [before, name, ip] = [this.#before, node.nodeName, this.#nodeIp];
    this.#before = { name, ip };
    // Talos takes kube-vip's address for the node IP when it is the lowest.
    if (agentsCall === undefined && this.#ips.size > 0 && ip === this.#world.scenario.kubeVip) this.#ips.add(ip);
    const isCrossed = agentsCall === CROSSED_WRITE || this.#world.crossesWholeFile;
    if (this.#isKnown && agentsCall !== undefined && !isCrossed) {
      if (name !== before.name && this.#names.has(before.name ?? "") && !this.#isAllowedName(name, before.name))
        findings.violate(INVARIANT, `the agent's ${agentsCall} renamed ${before.name} to ${name}`);
      if (this.#ips.has(before.ip ?? "") && !this.#ips.has(ip ?? "") && !this.#hasReason(before.ip))
        findings.violate(INVARIANT, `the agent's ${agentsCall} moved the node IP from ${before.ip} to ${ip}`);
    }
    if (!boot?.runsPods || membership.isRecorded) return;
    if (name) this.#names.add(name);
    if (ip) this.#ips.add(ip);
  }

  /** Call whenever something happens to the node. */
  disturbed(): void {
    const world = this.#world;
    const { boot } = world;
    this.#cancel?.();
    this.#cancel = world.clock.after(SOON_MS, () => {
      if (world.boot !== boot || !boot?.runsPods || boot.isGoingDown || !world.isTalosWell) return;
      if (!world.process?.alive || !world.hasAllNics || world.membership.isInDoubt) return;
      this.#isKnown = true;
      if (!boot.judge.wasRefused) this.#check(`${SOON_MS / 1000} s`);
    });
  }

  /** `isLong`: the calm has outlasted the pause after a refused write. */
  atRest(isLong: boolean): void {
    const { node, boot, membership, hasCaughtUp, isConfigSettled } = this.#world;
    if (!membership.isRecorded) return;
    this.#isKnown = true;
    if (isLong || !boot?.judge.wasRefused) this.#check("a calm spell");
    const [name, ip] = [node.nodeName, this.#nodeIp];
    if (hasCaughtUp && name && ip && name !== USERS_NAME) this.#names = new Set([name]);
    if (!isConfigSettled || ip === undefined) return;
    // Where a pin leaves Talos no choice, it goes on showing the one that it made without that pin.
    if (node.pins.length > 0 && !node.pins.some((subnet) => contains(subnet, ip))) return;
    if (this.#ip === undefined && this.#ips.size > 1 && !hasCaughtUp) return;
    if (this.#ip === undefined || this.#isAllowedIp(ip)) [this.#ip, this.#ips] = [ip, this.#ips.add(ip)];
    // The user's config has moved it, in a mode in which the agent cannot move it back.
    else if (!this.#canHoldIp(this.#ip)) this.#ips.add(ip);
    if (hasCaughtUp) this.#mayMove = false;
  }

  /** Talos would take `address` for the node IP in place of the one that the member has. */
  wouldOutrank(address: string): boolean {
    return this.#ip !== undefined && ipOf(address).localeCompare(this.#ip, "en", { numeric: true }) < 0;
  }

  get hasJoined(): boolean {
    return this.#names.size > 0;
  }

  /** The kubelet has run under the name that the node has now. */
  get hasJoinedName(): boolean {
    return this.#names.has(this.#world.node.hostname ?? "");
  }

  /** The node IP that the member should have and the kernel lacks, if there is no doubt about it. */
  get missingIp(): string | undefined {
    const isSure = this.#world.membership.isRecorded && this.#ips.size === 1 && !this.#hasReason(this.#ip);
    return isSure && this.#ip !== undefined && !this.#isInKernel(this.#ip) ? this.#ip : undefined;
  }

  #check(after: string): void {
    const { node, findings, membership } = this.#world;
    if (!membership.isRecorded) return;
    const [name, ip] = [node.nodeName, this.#nodeIp];
    // No kubelet runs on a node without an address, whatever it is called.
    if (name !== undefined && ip !== undefined && this.#canHoldName() && !this.#isAllowedName(name))
      findings.violate(INVARIANT, `the member ${[...this.#names]} is called ${name} after ${after}`);
    if (this.#ip !== undefined && this.#canHoldIp(this.#ip) && !this.#isAllowedIp(ip))
      findings.violate(INVARIANT, `the member of ${this.#ip} has the node IP ${ip} after ${after}`);
  }

  /** `from` is given for a change that the agent made. */
  #isAllowedName(name = "", from?: string): boolean {
    if (this.#names.has(name)) return true;
    // It is for the user to give a name of their own, and to take it back.
    if (name === USERS_NAME) return true;
    if (!isGenerated(name)) return false;
    if (this.#names.has(USERS_NAME)) return true;
    // Their config also says how Talos makes a name up.
    return from === undefined && [...this.#names].some(isGenerated);
  }

  #isAllowedIp(ip: string | undefined): boolean {
    return this.#ips.has(ip ?? "") || this.#hasReason(this.#ip) || this.#isOutranked(this.#ip);
  }

  /** The node still has `ip`, but Talos takes the lowest address, and kube-vip or a DHCP server has given a lower one. */
  #isOutranked(ip: string | undefined): boolean {
    const { node, scenario } = this.#world;
    return this.#isInKernel(ip) && (node.nodeIp === scenario.kubeVip || node.nodeIp?.startsWith("100.64.") === true);
  }

  #hasReason(ip: string | undefined): boolean {
    const { reasons, scenario, membership } = this.#world;
    if (this.#mayMove || ip === scenario.kubeVip) return true;
    // A config that forbids it ends what was restored before it.
    if (this.#world.boot?.firstMode === "report-only" && this.#world.agentsCall === "netlink request") return true;
    const items = this.#itemsOf(ip);
    // Metadata may end a lease that it lacks, unless the node is adopted.
    const mayEndLease = reasons.accepted !== undefined && reasons.isActive && !membership.wasAdopted;
    if (items.length === 0 && ip?.startsWith("100.64.") && mayEndLease) return true;
    return items.length > 0 && items.every((item) => reasons.for(item));
  }

  #followReasons(): void {
    const { reasons, membership } = this.#world;
    const edits = `${reasons.config.values.filter((value) => !HARMLESS.includes(value))}`;
    const isFirstSight = this.#edition === undefined && membership.wasAdopted;
    if (edits !== this.#edits || (reasons.accepted !== this.#edition && !isFirstSight)) this.#mayMove = true;
    [this.#edits, this.#edition] = [edits, reasons.accepted];
    // What happened before the machine joined is no reason for a change after it.
    if (this.#ips.size === 0) this.#mayMove = false;
  }

  #canHoldName(): boolean {
    const { node, reasons } = this.#world;
    const isNamedByConfig = /^ *hostname: /m.test(node.config ?? "");
    return this.#canWriteConfig() || (node.platform === "metal" && reasons.isActive && !isNamedByConfig);
  }

  #canHoldIp(ip: string): boolean {
    const { node, reasons } = this.#world;
    if (this.#canWriteConfig()) return true;
    // A pin, of ours or of another machine's, is held by the config alone.
    if (!reasons.isActive || node.pins.length > 0 || this.#isInKernel(ip)) return false;
    return node.platform === "metal" || this.#itemsOf(ip).some(({ needsConfig }) => !needsConfig);
  }

  /** A repair goes over a staged change, and stages it again. It would make a try permanent. */
  #canWriteConfig(): boolean {
    const { node, reasons, boot } = this.#world;
    return ["apply", "release"].includes(reasons.config.mode) && !boot?.judge.isTrying(node.config);
  }

  /** Talos goes on showing a node IP that has gone, while it has no other. */
  get #nodeIp(): string | undefined {
    const { nodeIp } = this.#world.node;
    return this.#isInKernel(nodeIp) ? nodeIp : undefined;
  }

  #isInKernel(ip: string | undefined): boolean {
    return this.#world.node.addresses().some((address) => ipOf(address) === ip);
  }

  #itemsOf(ip: string | undefined) {
    const items = this.#world.machine.editions.flatMap((edition) => edition.items);
    return items.filter(({ kind, value }) => (kind === "address" || kind === "lease") && ipOf(value) === ip);
  }
}
