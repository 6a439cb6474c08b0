import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { FactStore } from "../loops/boot-memory.ts";
import { describeError } from "../model/error.ts";
import type { Logger } from "../model/ports.ts";
import { isRecord } from "../model/same.ts";

// /run outlives a restart of the service but not a reboot, so these files never meet another release of the agent.

export function runPath(root: string, name: "status.json" | "boot.json"): string {
  return join(root, "run/talos-guest-agent", name);
}

/** Returns a function that replaces the file in one step. A failure is logged once, and the agent goes on. */
export function jsonWriter(path: string, mode: number, log: Logger): (value: unknown) => void {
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
  };
}

export function factStore(root: string, log: Logger): FactStore {
  const path = runPath(root, "boot.json");
  return {
    load() {
      try {
        const facts = JSON.parse(readFileSync(path, "utf8"));
        return isRecord(facts) && typeof facts.startedAt === "number"
          ? { ...facts, startedAt: facts.startedAt }
          : undefined;
      } catch {
        return undefined;
      }
    },
    save: jsonWriter(path, 0o600, log),
  };
}
