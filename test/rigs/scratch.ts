import assert from "node:assert/strict";
import { type SpawnSyncOptions, spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { TOP } from "../../build/project.ts";

/** A folder that lasts as long as a test, or as the file if it is given node:test's own `after`. */
export function scratchFolder(owner: { after(action: () => void): void }): string {
  const folder = mkdtempSync(join(tmpdir(), "scratch-"));
  owner.after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Runs a command to its end, from the top of the checkout. `env` adds to this process's environment. */
export function attempt([program, ...args]: string[], options: SpawnSyncOptions = {}) {
  // The variables of the make that runs the tests must not reach a make that a test runs.
  const env = { ...process.env, MAKEFLAGS: undefined, MAKELEVEL: undefined, ...options.env };
  const limits = { timeout: 600_000, maxBuffer: 1 << 26 };
  const { error, status, stdout, stderr } = spawnSync(program, args, { cwd: TOP, ...limits, ...options, env });
  if (error) throw new Error(`${program}: ${error.message}. The scripts in test/peers/ install what the tests run.`);
  return { status, stdout: stdout.toString(), stderr: stderr.toString() };
}

/** The output of a command that must succeed. */
export function succeed(command: string[], options?: SpawnSyncOptions): string {
  const { status, stdout, stderr } = attempt(command, options);
  assert.equal(status, 0, `${command.join(" ")}\n${stdout}${stderr}`);
  return stdout.trim();
}

/** A repository whose one commit is the working tree as it stands, with nothing built or installed. */
export function freshClone(parent: string): string {
  const clone = join(parent, "clone");
  const filter = (file: string) => ![".git", "_out", "node_modules"].includes(basename(file));
  cpSync(TOP, clone, { recursive: true, verbatimSymlinks: true, filter });
  const git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  for (const step of ["init", "add --all", "commit --message=test", "clean -dfX"]) {
    succeed([...git, ...step.split(" ")], { cwd: clone });
  }
  return clone;
}
