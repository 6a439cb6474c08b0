import { spawnSync } from "node:child_process";
import path from "node:path";
import { BuildError, TOP } from "./project.ts";

/** Runs a program from the top of the checkout and returns what it printed. */
export function run(program: string, args: readonly string[], input?: string): string {
  const result = spawnSync(program, args, { cwd: TOP, input, encoding: "utf8", maxBuffer: 1 << 26 });
  if (result.status === 0) return result.stdout.trim();
  const cause = result.error?.message ?? (result.stderr.trim() || `it ended with ${result.signal ?? result.status}`);
  throw new BuildError(`${path.basename(program)} ${args.join(" ")} failed:\n${cause}`);
}

/** Stops the build if a program is missing, and says how to get it. */
export function requirePrograms(...programs: string[]): void {
  const result = spawnSync(path.join(TOP, "build/require"), programs, { encoding: "utf8" });
  if (result.status !== 0) throw new BuildError(result.stderr.trim());
}
