import { isDeepStrictEqual } from "node:util";
import type { Edition } from "./metadata.ts";
import type { World } from "./world.ts";

/**
 * Whether the machine is a member, and so whose metadata counts. A crash can come before any write of the agent's,
 * so each question has two answers: what the agent may do, and what it must.
 */
export class Membership {
  /** The kubelet has run through a calm spell in a mode that writes META. */
  isRecorded = false;
  /** The agent may take the machine for what it was before a reset or a cloning, or may not have dealt with a clone. */
  isInDoubt = false;
  /** This boot began with a config in STATE, and nothing of the agent's. */
  isAdopted = false;
  /** So did this boot or an earlier one of this life. */
  wasAdopted = false;
  /** This boot began with no config in STATE. */
  isFirstBoot = false;
  /** The network that the agent has had time to put on record, unless it may have read another since. */
  onRecord: Edition | undefined;
  /** What has been changed on the machine since the agent last had time to note it. */
  readonly changedParts = new Set<"uuid" | "nic">();
  readonly #world: World;
  #mayBeMember = false;
  #isSureClone = false;
  /** This boot's metadata counts only because it changed while the machine was off. */
  #isOwedByDigest = false;
  #isResetUnnoted = false;
  #disk: "unknown" | "maybe on record" | "on record" = "unknown";
  /** Guestinfo as it was when the CRI stopped, each time whose digest may still be on record. */
  #atStops: Record<string, string>[] = [];
  /** The same for the last way down, if nothing kept the agent from recording it. */
  #atLastStop: Record<string, string> | undefined;

  constructor(world: World) {
    this.#world = world;
  }

  kubeletStarted(): void {
    const { boot, machine, clock, latencyMs } = this.#world;
    // If pods may have run before the agent's first look, it cannot tell what they wrote from what the host did.
    const isAgentLate = boot?.agentStartedAt === undefined || clock.now() - boot.agentStartedAt <= 8 * latencyMs;
    if (boot && isAgentLate && this.#isOwedByDigest && machine.edition !== this.onRecord) boot.owed = undefined;
    this.#mayBeMember = true;
  }

  criStopped(): void {
    this.#atStops.push(this.#world.media.guestinfo);
  }

  /** Nothing has been in the agent's way since the CRI stopped. */
  digestIsDue(): void {
    this.#atLastStop = this.#atStops.at(-1);
  }

  /** `isSure`: it has another UUID and none of its parent's MACs. */
  cloned(isSure: boolean): void {
    this.#end();
    this.#isSureClone = isSure;
    this.isInDoubt = true;
    this.onRecord = undefined;
    if (this.#disk === "on record") this.#disk = "maybe on record";
  }

  /** Returns the network that the agent must give the node in this boot, if that is certain. */
  poweredOn(): Edition | undefined {
    const { node, machine, media } = this.#world;
    this.isFirstBoot = node.stateConfig === undefined;
    this.isAdopted = !this.isFirstBoot && node.meta.size === 0 && !node.stateConfig?.includes("LEDGER=");
    this.wasAdopted ||= this.isAdopted;
    this.isInDoubt ||= this.#isResetUnnoted;
    this.#isResetUnnoted = this.isFirstBoot && this.#mayBeMember;
    if (this.isFirstBoot) this.#end();
    const takesAnySource = this.isFirstBoot || this.isAdopted || this.#isSureClone || !this.#mayBeMember;
    const counts = takesAnySource || this.#isLive || this.#mustCountOnMember();
    this.#isOwedByDigest = counts && !takesAnySource && !this.#isLive && machine.medium === "guestinfo";
    this.#mayBeMember ||= !this.isFirstBoot;
    [this.#isSureClone, this.#atLastStop] = [false, undefined];
    if (media.showsNetwork && counts) return machine.edition;
    return media.showsNetwork && this.#mayCount() && machine.edition !== this.onRecord ? undefined : this.onRecord;
  }

  /** The host's network, if the agent is free to read it now. */
  readable(): Edition | undefined {
    const { boot, machine, media } = this.#world;
    if (boot?.hasJoined && !this.#isLive) return undefined;
    if (machine.medium === "disk" && !this.isRecorded && this.#disk === "unknown") this.#disk = "maybe on record";
    if (!media.showsNetwork || !this.#mayCount()) return undefined;
    if (machine.edition !== this.onRecord) this.onRecord = undefined;
    return machine.edition;
  }

  atRest(): void {
    const { reasons, boot, machine, hasCaughtUp } = this.#world;
    if (!reasons.isActive) return;
    this.changedParts.delete("nic");
    // Until the kubelet runs, metadata may yet show that a machine with a new UUID is a clone.
    if (boot?.hasJoined) this.changedParts.delete("uuid");
    this.#atStops = [];
    this.#isResetUnnoted = false;
    if (hasCaughtUp) this.isInDoubt = false;
    this.isRecorded ||= boot?.hasJoined === true && !this.isInDoubt;
    if (boot?.owed === undefined || this.#world.node.config === undefined) return;
    this.onRecord = boot.owed;
    if (machine.medium === "disk" && boot.beganWithNetwork) this.#disk = "on record";
  }

  #end(): void {
    this.isRecorded = this.wasAdopted = false;
    this.#world.identity.forget();
  }

  get #isLive(): boolean {
    return this.#world.scenario.setting === "FOLLOW=live";
  }

  #mustCountOnMember(): boolean {
    const { machine, media } = this.#world;
    if (machine.medium !== "guestinfo") return machine.medium === "cdrom" || this.#disk === "on record";
    const before = this.#atLastStop?.metadata;
    return before !== undefined && before !== media.guestinfo.metadata;
  }

  #mayCount(): boolean {
    const { machine, media } = this.#world;
    if (!this.isRecorded || this.#isLive || machine.medium === "cdrom") return true;
    if (machine.medium === "disk") return this.#disk !== "unknown";
    return this.#atStops.some((keys) => !isDeepStrictEqual(keys, media.guestinfo));
  }
}
