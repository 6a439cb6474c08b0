import "./rigs/loopback.ts";
import { globSync } from "node:fs";
import { availableParallelism } from "node:os";
import { run } from "node:test";
import { spec } from "node:test/reporters";
import { keepRootsInMemory } from "./rigs/root-folder.ts";

// `make test`. Node's own command line would sort the files, and leave a core idle behind the long ones at the end.

/** The files that take longest, on one core or in waits, go first. The short unit tests fill the end. */
const PATTERNS = [
  "test/integration/simulation/*.test.ts",
  "test/integration/{writing,sources,vmware}/*.test.ts",
  "test/integration/**/*.test.ts",
  "build/**/*.test.ts",
  "agent/**/*.test.ts",
];
/** Node would leave a core idle, and the tests spend much of their time waiting for the agent's timers. */
const FILES_PER_CORE = 2;
/** Ends a test that hangs, and names it. */
const TIMEOUT_MS = 900_000;

keepRootsInMemory();
run({
  files: [...new Set(PATTERNS.flatMap((pattern) => globSync(pattern).sort()))],
  concurrency: Number(process.env.TEST_FILES_AT_ONCE || FILES_PER_CORE * availableParallelism()),
  timeout: TIMEOUT_MS,
})
  .on("test:summary", ({ success }) => {
    if (!success) process.exitCode = 1;
  })
  .compose(spec)
  .pipe(process.stdout);
