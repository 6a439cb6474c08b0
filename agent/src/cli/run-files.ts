import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { FactStore } from "../loops/boot-store.ts";
import { describeError, errorCode } from "../model/error.ts";
import type { Logger } from "../model/ports.ts";
import { isRecord } from "../model/same.ts";

// /run outlives a restart of the service but not a reboot, so these files never meet another release of the agent.

export function runPath(root: string, name: "status.json" | "boot.json"): string {
  return join(root, "run/talos-guest-agent", name);
}

/** Returns a function that replaces the file in one step, and says whether it did. A failure is logged once. */
export function jsonWriter(path: string, mode: number, log: Logger): (value: unknown) => boolean {
  let failing = false;
  return (value) => {
    try {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(`${path}.new`, `${JSON.stringify(value, undefined, mode & 0o044 ? 2 : 0)}\n`, { mode });
      renameSync(`${path}.new`, path);
      failing = false;
    } catch (error) {
      if (!failing) log.warn("cannot write a file", { path, cause: describeError(error) });
      failing = true;
    }
    return !failing;
  };
}

export function factStore(root: string, log: Logger): FactStore {
  const path = runPath(root, "boot.json");
  return {
    load() {
      // A full /run still takes an empty file, so a write that failed leaves this one behind.
      const hasGaps = existsSync(`${path}.new`);
      try {
        const facts = JSON.parse(readFileSync(path, "utf8"));
        return isRecord(facts) && isRecord(facts.memory) ? { facts, hasGaps } : { hasGaps: true };
      } catch (error) {
        return { hasGaps: hasGaps || errorCode(error) !== "ENOENT" };
      }
    },
    save: jsonWriter(path, 0o600, log),
  };
}
