import { readFileSync } from "node:fs";
import path from "node:path";
import { OUT, TOP } from "./project.ts";
import { run } from "./run.ts";
import { isHost, type Target } from "./targets.ts";

export interface PinnedNode {
  readonly binary: string;
  readonly licence: string;
  readonly npmPackage: string;
  readonly version: string;
  /** Of the npm package's tarball. */
  readonly sha256: string;
}

export function fetchNode(target: Target): PinnedNode {
  const folder = path.join(OUT, isHost(target) ? "node" : `node-${target.arch}`);
  run(path.join(TOP, "build/fetch-node"), [target.nodeArch, folder]);
  const [npmPackage = "", version = "", sha256 = ""] = readFileSync(path.join(folder, "source"), "utf8").split(/\s/);
  return { binary: path.join(folder, "bin/node"), licence: path.join(folder, "LICENSE"), npmPackage, version, sha256 };
}
