import "./rigs/loopback.ts";
import assert from "node:assert/strict";
import { globSync, mkdirSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import { run } from "node:test";
import { spec } from "node:test/reporters";
import { keepRootsInMemory } from "./rigs/root-folder.ts";

// `make test`. Node's own command line gives each file a process, which then spends about a second on loading and
// warming up the stand-ins. Here the files share a few processes. Arguments name the rows to run, by default all.

/** Each row's files are dealt out to that many processes. A file belongs to the first row that matches it. */
const GROUPS: readonly [name: string, pattern: string, processes: number][] = [
  ["lives", "test/integration/lives/*.test.ts", 3],
  ["simulation", "test/integration/simulation/*.test.ts", 1],
  ["integration", "test/integration/**/*.test.ts", 3],
  ["units", "{build,agent}/**/*.test.ts", 1],
];
/** The tests spend much of their time waiting for the agent's timers. */
const PROCESSES_PER_CORE = 4;
/** Ends a test that hangs, and names it. */
const TIMEOUT_MS = 900_000;
const ENTRIES = "_out/test-groups";
const ONLY = process.argv.slice(2);
assert.ok(
  ONLY.every((name) => GROUPS.some(([known]) => known === name)),
  `the groups are ${GROUPS.map(([name]) => name)}`,
);

/** Writes a module for each process, which imports its files. */
function writeEntries(): string[] {
  mkdirSync(ENTRIES, { recursive: true });
  const taken = new Set<string>();
  return GROUPS.flatMap(([name, pattern, processes]) => {
    const files = globSync(pattern)
      .sort()
      .filter((file) => !taken.has(file));
    for (const file of files) taken.add(file);
    if (ONLY.length > 0 && !ONLY.includes(name)) return [];
    return Array.from({ length: processes }, (_, part) => {
      const entry = `${ENTRIES}/${name}-${part + 1}.mjs`;
      const own = files.filter((_, index) => index % processes === part);
      writeFileSync(entry, own.map((file) => `import ${JSON.stringify(resolve(file))};\n`).join(""));
      return entry;
    });
  });
}

keepRootsInMemory();
run({
  files: writeEntries(),
  concurrency: Number(process.env.TEST_FILES_AT_ONCE || PROCESSES_PER_CORE * availableParallelism()),
  timeout: TIMEOUT_MS,
  // The simulation and the property tests make much short-lived garbage.
  execArgv: ["--max-semi-space-size=64"],
})
  .on("test:summary", ({ success }) => {
    if (!success) process.exitCode = 1;
  })
  .compose(spec)
  .pipe(process.stdout);
