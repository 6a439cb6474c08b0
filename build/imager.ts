import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { parse, stringify } from "yaml";
import { BuildError, TOP } from "./project.ts";
import { requirePrograms } from "./run.ts";
import { findTarget } from "./targets.ts";
import { oneOf, repository, talosVersion } from "./variables.ts";

const PROFILES = path.join(TOP, "extension/profiles");

/** Runs Talos's imager in a container, on one of extension/profiles/ and the extension's plain tar. */
export async function runImager(output: string): Promise<void> {
  const names = readdirSync(PROFILES).map((file) => path.basename(file, ".yaml"));
  const name = oneOf("PROFILE", names);
  const imager = `${repository("IMAGER", "siderolabs/imager")}:${talosVersion()}`;
  const target = findTarget(process.env.ARCH || "amd64");
  const docker = process.env.DOCKER || "docker";

  const profile = { ...parse(readFileSync(path.join(PROFILES, `${name}.yaml`), "utf8")), arch: target.arch };
  // Every platform's installer has the same file name.
  const folder = path.join(output, "images", name);
  const makesDisk = !["iso", "installer"].includes(profile.baseProfileName);
  const args = [
    ...["run", "--rm", "--interactive"],
    // Older imagers write a disk image through a loop device.
    ...(makesDisk ? ["--privileged", "--volume", "/dev:/dev"] : []),
    ...["--volume", `${path.join(output, `extension-${target.arch}.tar`)}:/extension.tar:ro`],
    ...["--volume", `${folder}:/out`, imager, "-"],
  ];
  if (process.env.DRY_RUN) {
    return console.log(`${[docker, ...args].map(shellWord).join(" ")} <<'EOF'\n${stringify(profile)}EOF`);
  }

  requirePrograms(docker);
  await (await import("./extension/index.ts")).buildExtensionTar(target, output);
  mkdirSync(folder, { recursive: true });
  const { status } = spawnSync(docker, args, { input: stringify(profile), stdio: ["pipe", "inherit", "inherit"] });
  if (status !== 0) throw new BuildError(`${imager} failed`);
  for (const file of readdirSync(folder)) console.log(path.join(folder, file));
}

function shellWord(word: string): string {
  return /^[\w.,:=/@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
