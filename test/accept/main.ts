import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, openSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BuildError, OUT } from "../../build/project.ts";
import { requirePrograms } from "../../build/run.ts";
import { OWN_NETWORK } from "../rigs/new-network.ts";
import { addExtension, makeBlankDisk } from "./boot-files.ts";
import { chooseLives, type Life, obstacleTo } from "./life.ts";
import { LIVES } from "./lives/index.ts";
import { type Options, readOptions } from "./options.ts";
import { isSuccess, type Result, rowOf, tableOf } from "./results.ts";

// `make accept`: takes nodes through whole lives on a real Talos. docs/testing.md says how to run it.

const KEPT = join(OUT, "accept");

/** Runs a life in namespaces of its own. It has no route out there, and all its processes end with it. */
async function runLife(life: Life, options: Options, shared: string): Promise<Result[]> {
  const obstacle = obstacleTo(life, options);
  if (obstacle) return [{ life: life.name, step: "", outcome: "not run", cause: obstacle }];
  const folder = join(shared, life.name);
  mkdirSync(folder);
  const log = openSync(join(folder, "life.log"), "w");
  const confined = "--pdeathsig KILL unshare --net --pid --mount-proc --kill-child".split(" ");
  const job = JSON.stringify({ name: life.name, options, folder, shared });
  const command = [...confined, process.execPath, join(import.meta.dirname, "run-life.ts"), job];
  const env = { ...process.env, [OWN_NETWORK]: "up" };
  const child = spawn("setpriv", command, { env, stdio: ["ignore", log, log, "ipc"] });
  const results: Result[] = [];
  child.on("message", (result: Result) => {
    results.push(result);
    console.error(rowOf(result));
  });
  const [status] = await once(child, "close");
  if (status !== 0) results.push({ life: life.name, step: "", outcome: "FAILED", cause: "it broke off: see life.log" });

  const kept = join(KEPT, life.name);
  rmSync(kept, { recursive: true, force: true });
  const isLog = (file: string) => statSync(file).isDirectory() || file.endsWith(".log");
  if (!isSuccess(results)) {
    rmSync(join(folder, "registry"), { recursive: true, force: true });
    cpSync(folder, kept, { recursive: true, filter: isLog });
    console.error(`The logs of ${life.name} are in ${kept}`);
  }
  rmSync(folder, { recursive: true });
  return results;
}

async function main(): Promise<boolean> {
  const options = readOptions(process.env);
  const { talos } = options;
  const lives = chooseLives(LIVES, options.only);
  if (process.geteuid?.() !== 0) throw new BuildError("make accept needs root, to make network namespaces");
  requirePrograms("talosctl", "crane", "setpriv");
  if (talos.kind !== "stand-in") requirePrograms("qemu-system-x86_64", "qemu-img");
  // The Makefile asks first, so that a mistake is told before the extension is built.
  if (process.argv.includes("--check")) return true;

  // Not under _out/: the path of a Unix socket has to be short.
  const shared = mkdtempSync(join(tmpdir(), "accept-"));
  process.on("exit", () => rmSync(shared, { recursive: true, force: true }));
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
  console.error(`While a life runs, its consoles and logs are in ${shared}`);
  if (talos.kind === "files") {
    addExtension(shared, talos.initramfs, talos.extension);
    makeBlankDisk(shared);
  }

  const results: Result[][] = [];
  const queue = lives.entries();
  const work = async () => {
    for (const [index, life] of queue) results[index] = await runLife(life, options, shared);
  };
  await Promise.all(Array.from({ length: options.jobs }, work));
  const table = tableOf(results.flat());
  mkdirSync(KEPT, { recursive: true });
  writeFileSync(join(KEPT, "results.txt"), `${table}\n`);
  console.log(`\n${table}`);
  return isSuccess(results.flat());
}

try {
  process.exitCode = (await main()) ? 0 : 1;
} catch (error) {
  if (!(error instanceof BuildError)) throw error;
  console.error(error.message);
  process.exitCode = 2;
}
