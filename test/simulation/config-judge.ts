import type { Apply } from "../fakes/machined/node.ts";
import type { Findings, Loss } from "./findings.ts";
import { marksOf } from "./user-config.ts";

// Talos has no compare-and-swap, so a user's write that falls between the agent's last read and its write is
// overwritten. The agent must then put it back. These are the only races in which it cannot, and it must say so.
const WARNINGS: Partial<Record<Loss, RegExp>> = {
  "a try was ended early": /try mode/,
  "a staged change was erased": /staged/,
  "a patch was built on the overwriting config": /changed twice/,
};
const ANY_WARNING = /as the agent wrote/;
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
  readonly #provisional = new Map<string | undefined, UserWrite & { loss: Loss }>();
  /** The user's count when the agent last asked for the config, and when it did before sending each text. */
  #lastRead = 0;
  readonly #readBefore = new Map<string, number[]>();
  #written: string | undefined;
  #overwritten = false;
  #raced = false;
  /** The agent may have missed changes, and Talos replays only a few. */
  #blinded = false;
  #refused = false;
  readonly #owedWarnings = new Set<RegExp>();

  constructor(findings: Findings) {
    this.#findings = findings;
  }

  loaded(text: string | undefined): void {
    this.#applied = { text, serial: 0 };
  }

  blinded(): void {
    this.#blinded = true;
  }

  refused(): void {
    this.#refused = true;
  }

  get wasRefused(): boolean {
    return this.#refused;
  }

  isProvisional(text: string | undefined): boolean {
    return this.#provisional.has(text);
  }

  /** Returns what to call when the answer arrives. */
  agentReads(): () => void {
    const serial = this.#serial;
    return () => {
      this.#lastRead = serial;
    };
  }

  agentSends(text: string): void {
    this.#readBefore.set(text, [...(this.#readBefore.get(text) ?? []), this.#lastRead]);
  }

  userWrites(text: string, mode: Apply["mode"], isPatch: boolean): void {
    const write = { text, serial: ++this.#serial };
    if (mode === "try") this.#provisional.set(text, { ...write, loss: "a try was ended early" });
    else if (mode === "staged") this.#provisional.set(text, { ...write, loss: "a staged change was erased" });
    else {
      const lacks = marksOf(this.#applied.text).some((mark) => !marksOf(text).includes(mark));
      if (this.#overwritten && isPatch && lacks) this.#excuse("a patch was built on the overwriting config");
      this.#applied = write;
      this.#overwritten = false;
    }
  }

  /** `replaced` has the running and the saved config from just before. */
  agentWrote(text: string, replaced: (string | undefined)[]): void {
    this.#written = text;
    const seen = Math.min(...(this.#readBefore.get(text) ?? []));
    this.#raced ||= seen < this.#serial;
    if (seen < this.#applied.serial) this.#findings.crossed.add(this.#applied);
    for (const old of replaced) {
      const write = this.#provisional.get(old);
      // The user's own apply, in the middle of the agent's, has ended it anyway.
      if (write === undefined || write.serial < this.#applied.serial) continue;
      if (write.serial <= seen) this.#findings.violate("config kept", `${write.loss}, with no race`);
      else this.#excuse(write.loss);
    }
    const [wanted, written] = [marksOf(this.#applied.text).join(), marksOf(text).join()];
    const line = firstLostLine(this.#applied.text ?? "", text);
    this.#overwritten = this.#applied.text !== undefined && (written !== wanted || line !== undefined);
    if (this.#overwritten && this.#applied.serial <= seen) {
      const what = line === undefined ? `wrote [${written}] for [${wanted}]` : `dropped the line ${line}`;
      this.#findings.violate("config kept", `the agent ${what}, with no race`);
    }
  }

  warned(warnings: readonly string[]): void {
    const about = warnings.filter((warning) => ANY_WARNING.test(warning));
    const alarm = about.find((warning) => !(UNCHECKED.test(warning) ? this.#blinded : this.#raced));
    if (alarm) this.#findings.violate("config kept", `a false alarm: ${alarm}`);
    for (const owed of this.#owedWarnings) {
      if (about.some((warning) => owed.test(warning) || UNCHECKED.test(warning))) this.#owedWarnings.delete(owed);
    }
  }

  /** The agent has had ample time, and Talos has been well. */
  checkAtRest(isPending: boolean, warnings: readonly string[]): void {
    if (this.#overwritten && warnings.some((warning) => UNCHECKED.test(warning))) {
      this.#findings.losses.push("the agent was away, and Talos had forgotten the overwritten config");
      this.#applied = { text: this.#written, serial: this.#applied.serial };
      this.#overwritten = false;
    }
    // Put back without the agent's entries, a config can equal the user's next, and the order of the writes is in doubt.
    const warning = this.#refused ? /was overwritten|changed twice/ : /was overwritten/;
    if (this.#overwritten && (isPending || this.#refused)) this.#owedWarnings.add(warning);
    else if (this.#overwritten) this.#findings.violate("config kept", "an overwritten config was not put back");
    this.warned(warnings);
    for (const owed of this.#owedWarnings) this.#findings.violate("config kept", `no warning says ${owed}`);
  }

  rebooted(): void {
    if (this.#overwritten) this.#findings.losses.push("the node rebooted before the config was put back");
  }

  #excuse(loss: Loss): void {
    this.#findings.losses.push(loss);
    this.#owedWarnings.add(WARNINGS[loss] ?? ANY_WARNING);
  }
}
