import { existsSync, realpathSync } from "node:fs";
import path from "node:path";
import { BuildError } from "../project.ts";
import { requirePrograms, run } from "../run.ts";
import { type Target, toolchain } from "../targets.ts";

export interface SystemPackage {
  readonly name: string;
  readonly version: string;
  readonly architecture: string;
  readonly sourceName: string;
  readonly sourceVersion: string;
}

export interface Library {
  /** Where it goes in the service's root. */
  readonly path: string;
  readonly source: string;
  readonly from: SystemPackage;
}

/** The loader and every library that a program needs, as the service sees none of Talos's. */
export function findLibraries(program: string, target: Target): Library[] {
  const { cc, readelf } = toolchain(target);
  requirePrograms(cc, readelf, "dpkg-query");
  const needs = (file: string) => run(readelf, ["--dynamic", file]).match(/(?<=\(NEEDED\).*\[).*(?=\])/g) ?? [];

  const libraries: Library[] = [];
  const names = new Set([path.basename(target.loader), ...needs(program)]);
  for (const name of names) {
    const found = run(cc, [`-print-file-name=${name}`]);
    if (!path.isAbsolute(found) || !existsSync(found)) {
      throw new BuildError(
        `${name} for ${target.arch} is missing. To get it: apt-get install libstdc++6-${target.arch}-cross`,
      );
    }
    const source = realpathSync(found);
    const place = name === path.basename(target.loader) ? target.loader : `lib/${name}`;
    libraries.push({ path: place, source, from: owningPackage(source) });
    for (const needed of needs(source)) names.add(needed);
  }
  return libraries;
}

function owningPackage(file: string): SystemPackage {
  // Where /lib is a link to /usr/lib, dpkg may know the file by either name.
  const withoutUsr = file.replace(/^\/usr/, "");
  const owners = run("dpkg-query", ["--search", `*${withoutUsr}`]).split("\n");
  const owner = owners.map((line) => line.split(": ")).find(([, known]) => known === file || known === withoutUsr)?.[0];
  if (!owner) throw new BuildError(`${file} belongs to no package, so its version and licence are unknown`);

  const format = ["Package", "Version", "Architecture", "source:Package", "source:Version"].map((key) => `\${${key}}`);
  const fields = run("dpkg-query", ["--show", `--showformat=${format.join(" ")}`, owner]).split(" ");
  const [name = "", version = "", architecture = "", sourceName = "", sourceVersion = ""] = fields;
  return { name, version, architecture, sourceName, sourceVersion };
}
