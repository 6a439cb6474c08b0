import type { Apply } from "../fakes/machined/node.ts";
import type { Findings, Loss } from "./findings.ts";
import { marksOf, VALUES } from "./user-config.ts";

// Talos has no compare-and-swap, so a user's write that falls between the agent's last read and its write is
// overwritten. The agent must then put it back. These are the only races in which it cannot, and it must say so.
const WARNINGS: Partial<Record<Loss, RegExp>> = {
  "a try was ended early": /try mode/,
  "a staged change could not be staged again": /staged/,
  "a change crossed the second staging": /staged change back/,
  "a patch was built on the overwriting config": /changed twice/,
};
const ANY_WARNING = /as the agent wrote|by a write of the agent/;
const AFTER_BOOT = /before the last reboot/;
const UNCHECKED = /could not be checked/;

interface UserWrite {
  text: string | undefined;
  /** How many writes the user had made, this one included. */
  serial: number;
}

/** The agent has to replace an empty map and the automatic host name. A config that holds its ledger is partly its own. */
function firstLostLine(before: string, after: string): string | undefined {
  if (before.includes("LEDGER=")) return undefined;
  const kept = new Set(after.split("\n"));
  return before.split("\n").find((line) => !kept.has(line) && !/^auto: stable|: (\{\}|\[\])$/.test(line));
}

/** Follows the user's changes through one boot, knowing nothing of how the agent does. */
export class ConfigJudge {
  readonly #findings: Findings;
  #serial = 0;
  #applied: UserWrite = { text: undefined, serial: 0 };
  /** The texts of try and staged writes. */
  readonly #provisional = new Map<string | undefined, UserWrite & { mode: "try" | "staged" }>();
  /** What the user has staged since their last apply. */
  #staged: UserWrite | undefined;
  /** The saved config lacks a change of the user's, as a write of the agent's has replaced it. */
  #isUnsaved = false;
  /** The user's write that the agent replaced unseen, as it staged an earlier one again. */
  #crossedByStaging: UserWrite | undefined;
  /** The agent was away while that staging was open. */
  #wasAwayAfterCrossing = false;
  #isStagingOpen = false;
  /** A try that will never be rolled back, as the agent staged a change during it. */
  #stuckTry: string | undefined;
  /** A change was lost with the last boot, and the agent had time to note that. */
  readonly #owesAfterBoot: boolean;
  /** The user's count when the agent last asked for the config, and when it did before sending each text. */
  #lastRead = 0;
  readonly #readBefore = new Map<string, number[]>();
  #written: string | undefined;
  #overwritten = false;
  #raced = false;
  /** The agent may have missed changes, and Talos replays only a few. */
  #blinded = false;
  /** The same, since it last sent a config. */
  #blindedSinceSend = false;
  /** The agent was away while the write that overwrote the user's config was open. */
  #mayBeUnchecked = false;
  #refused = false;
  /** The user has written since the agent read, and the agent's write has the very same text. */
  #isOrderInDoubt = false;
  /** The user's count when they last wrote each text. */
  readonly #userWrote = new Map<string, number>();
  /** Each warning that is owed, and whether the agent was away while the write that caused it was open. */
  readonly #owedWarnings = new Map<RegExp, boolean>();

  /** The kubelet has run under the name that the node has now. */
  readonly #hasJoinedName: () => boolean;

  constructor(findings: Findings, owesAfterBoot: boolean, hasJoinedName: () => boolean) {
    this.#hasJoinedName = hasJoinedName;
    this.#owesAfterBoot = owesAfterBoot;
    this.#findings = findings;
  }

  loaded(text: string | undefined): void {
    this.#applied = { text, serial: 0 };
  }

  blinded(): void {
    this.#wasAwayAfterCrossing ||= this.#isStagingOpen;
    this.#blinded = this.#blindedSinceSend = this.#mayBeUnchecked = true;
    for (const owed of this.#owedWarnings.keys()) this.#owedWarnings.set(owed, true);
  }

  refused(): void {
    this.#refused = true;
  }

  get wasRefused(): boolean {
    return this.#refused;
  }

  isTrying(text: string | undefined): boolean {
    return this.#provisional.get(text)?.mode === "try";
  }

  /** The next boot would lack a change of the user's. */
  get hasOpenLoss(): boolean {
    return this.#staged ? this.#isUnsaved : this.#overwritten || this.#isUnsaved;
  }

  /** Returns what to call when the answer arrives. */
  agentReads(): () => void {
    const serial = this.#serial;
    return () => {
      this.#lastRead = serial;
    };
  }

  /** The user has written since the read from which the agent planned `text`. */
  isCrossed(text: string): boolean {
    return (this.#readBefore.get(text)?.at(-1) ?? this.#serial) < this.#serial;
  }

  agentSends(text: string): void {
    this.#blindedSinceSend = this.#isStagingOpen = false;
    this.#readBefore.set(text, [...(this.#readBefore.get(text) ?? []), this.#lastRead]);
  }

  userWrites(text: string, mode: Apply["mode"], isPatch: boolean): void {
    const write = { text, serial: ++this.#serial };
    this.#userWrote.set(text, write.serial);
    if (mode !== "try") [this.#staged, this.#isUnsaved] = [mode === "staged" ? write : undefined, false];
    if (mode === "try" || mode === "staged") this.#provisional.set(text, { ...write, mode });
    else {
      const lacks = marksOf(this.#applied.text).some((mark) => !marksOf(text).includes(mark));
      if (this.#overwritten && isPatch && lacks) this.#excuse("a patch was built on the overwriting config");
      this.#applied = write;
      this.#overwritten = false;
    }
  }

  /** `running` is the config that was running just before. */
  agentWrote(text: string, running: string | undefined): void {
    this.#written = text;
    const seen = Math.min(...(this.#readBefore.get(text) ?? []));
    this.#raced ||= seen < this.#serial;
    this.#isOrderInDoubt = (this.#userWrote.get(text) ?? 0) > seen;
    if (seen < this.#applied.serial) this.#findings.crossed.add(this.#applied);
    // Staging a change cancels the rollback of a try, which is then the config that a repair builds on.
    const tried = this.isTrying(running) ? this.#provisional.get(running) : undefined;
    const isStuck = tried !== undefined && running === this.#stuckTry;
    const stagings = [...this.#provisional.values()].filter(({ mode, serial }) => mode === "staged" && serial <= seen);
    if (isStuck || (tried && this.#staged && stagings.some(({ serial }) => tried.serial < serial)))
      this.#applied = tried;
    if (isStuck) this.#excuse("a change crossed the second staging");
    else if (this.#crossesTry(running, seen)) this.#excuse("a try was ended early");
    if (this.#staged && !this.#isUnsaved) this.#mayBeUnchecked = this.#blindedSinceSend;
    this.#isUnsaved = this.#staged !== undefined;
    const marks = marksOf(this.#applied.text);
    // A member gets back the name that it joined with, even if the user gave it.
    const isRestored = (mark: string) => mark === VALUES.name && !marks.includes(mark) && this.#hasJoinedName();
    const [wanted, written] = [marks.join(), `${marksOf(text).filter((mark) => !isRestored(mark))}`];
    const line = firstLostLine(this.#applied.text ?? "", text);
    if (!this.#overwritten && !this.#isUnsaved) this.#mayBeUnchecked = this.#blindedSinceSend;
    this.#overwritten = this.#applied.text !== undefined && (written !== wanted || line !== undefined);
    if (this.#overwritten && this.#applied.serial <= seen) {
      const what = line === undefined ? `wrote [${written}] for [${wanted}]` : `dropped the line ${line}`;
      this.#findings.violate("config kept", `the agent ${what}, with no race`);
    }
  }

  /** `saved` is another text if the user has applied one in the middle of this call. */
  agentStaged(text: string, running: string | undefined, saved: string | undefined): void {
    const seen = Math.min(...(this.#readBefore.get(text) ?? []));
    this.#raced ||= seen < this.#serial;
    this.#mayBeUnchecked ||= this.#blindedSinceSend;
    if (this.#crossesTry(running, seen)) this.#stuckTry = running;
    const latest = this.#staged ?? this.#applied;
    this.#isUnsaved = marksOf(saved).join() !== marksOf(latest.text).join();
    if (!this.#isUnsaved || latest === this.#crossedByStaging) return;
    if (latest.serial <= seen) this.#findings.violate("config kept", "the agent staged an older config, with no race");
    this.#findings.crossed.add(latest);
    this.#isStagingOpen = true;
    this.#crossedByStaging = latest;
    this.#wasAwayAfterCrossing = this.#blindedSinceSend;
  }

  /** Whether a call of the agent's has cancelled the rollback of a try that it could not know of. */
  #crossesTry(running: string | undefined, seen: number): boolean {
    const write = this.#provisional.get(running);
    // The user's own write, in the middle of the agent's or before it, has done that anyway.
    if (write?.mode !== "try" || write.serial < (this.#staged ?? this.#applied).serial) return false;
    if (write.serial <= seen) this.#findings.violate("config kept", "a try was ended early, with no race");
    return write.serial > seen;
  }

  warned(warnings: readonly string[]): void {
    const about = warnings.filter((warning) => ANY_WARNING.test(warning));
    const alarm = about.find((warning) => !(UNCHECKED.test(warning) ? this.#blinded : this.#raced || this.#staged));
    if (alarm) this.#findings.violate("config kept", `a false alarm: ${alarm}`);
    for (const [owed, wasAway] of this.#owedWarnings) {
      if (about.some((warning) => owed.test(warning) || (wasAway && UNCHECKED.test(warning))))
        this.#owedWarnings.delete(owed);
    }
  }

  /** The agent has had ample time, and Talos has been well. */
  checkAtRest(running: string | undefined, saved: string | undefined, warnings: readonly string[]): void {
    const isTrying = this.isTrying(running);
    const isPending = isTrying || this.#provisional.has(saved);
    if (this.#overwritten && this.#mayBeUnchecked && warnings.some((warning) => UNCHECKED.test(warning))) {
      this.#findings.losses.push("the agent was away, and Talos had forgotten the overwritten config");
      this.#applied = { text: this.#written, serial: this.#applied.serial };
      this.#overwritten = false;
    }
    // Put back without the agent's entries, a config can equal the user's next, and the order of the writes is in doubt.
    const warning = this.#isOrderInDoubt ? /was overwritten|changed twice/ : /was overwritten/;
    if (this.#overwritten && (isPending || this.#refused)) this.#owedWarnings.set(warning, this.#mayBeUnchecked);
    else if (this.#overwritten) this.#findings.violate("config kept", "an overwritten config was not put back");
    if (isTrying && running === this.#stuckTry) this.#excuse("a change crossed the second staging");
    if (this.#isUnsaved && this.#crossedByStaging === (this.#staged ?? this.#applied)) {
      this.#excuse("a change crossed the second staging", this.#mayBeUnchecked || this.#wasAwayAfterCrossing);
    } else if (this.#isUnsaved && (this.#refused || this.#mayBeUnchecked || isTrying)) {
      this.#excuse("a staged change could not be staged again", this.#mayBeUnchecked);
    } else if (this.#isUnsaved) this.#findings.violate("config kept", "the saved config lacks the user's last change");
    if (this.#owesAfterBoot && !warnings.some((warning) => AFTER_BOOT.test(warning)))
      this.#findings.violate("config kept", "no warning says that a change was lost with the last boot");
    this.warned(warnings);
    for (const owed of this.#owedWarnings.keys()) this.#findings.violate("config kept", `no warning says ${owed}`);
  }

  rebooted(): void {
    if (this.hasOpenLoss) this.#findings.losses.push("the node rebooted before the config was put back");
  }

  #excuse(loss: Loss, wasAway = this.#blindedSinceSend): void {
    this.#findings.losses.push(loss);
    this.#owedWarnings.set(WARNINGS[loss] ?? ANY_WARNING, wasAway);
  }
}
