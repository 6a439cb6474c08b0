import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import type { Binary } from "../binary.ts";
import { BuildError, TOP } from "../project.ts";
import type { Library, SystemPackage } from "./libraries.ts";

/** Someone else's work that is in the image. */
export interface Component {
  readonly name: string;
  readonly version: string;
  readonly purl: string;
  /** An SPDX expression. */
  readonly licence: string;
  readonly licenceFiles: readonly string[];
  readonly origin: string;
  readonly checksum?: { readonly algorithm: string; readonly checksumValue: string };
}

// Debian's copyright files cover whole source packages in prose. These are the terms of the libraries that we copy.
const SYSTEM_LICENCES = [
  { packages: /^libc6/, licence: "LGPL-2.1-or-later", text: "LGPL-2.1" },
  { packages: /^lib(stdc\+\+|gcc-s)/, licence: "GPL-3.0-or-later WITH GCC-exception-3.1", text: "GPL-3" },
];

export function listComponents({ bundle, node }: Binary, libraries: readonly Library[]): Component[] {
  const systemPackages = new Map(libraries.map(({ from }) => [from.name, from]));
  return [
    {
      name: "node",
      version: node.version,
      purl: `pkg:generic/node@${node.version}`,
      licence: "MIT",
      licenceFiles: [node.licence],
      origin: `The npm package ${node.npmPackage}, stripped. Its licence file covers the libraries built into it.`,
      checksum: { algorithm: "SHA256", checksumValue: node.sha256 },
    },
    ...bundle.packages.map(npmComponent),
    ...[...systemPackages.values()].map(systemComponent),
  ];
}

export function npmComponent(folder: string): Component {
  const absolute = path.join(TOP, folder);
  const { name, version, license } = JSON.parse(readFileSync(path.join(absolute, "package.json"), "utf8"));
  const licenceFiles = readdirSync(absolute)
    .filter((file) => /^(licen[cs]e|notice|copying)/i.test(file))
    .map((file) => path.join(absolute, file));
  if (typeof license !== "string" || licenceFiles.length === 0) {
    throw new BuildError(`${folder} is bundled, but states no licence or has no licence file`);
  }
  const purl = `pkg:npm/${name.replace("@", "%40")}@${version}`;
  return { name, version, purl, licence: license, licenceFiles, origin: "Bundled into the executable." };
}

function systemComponent({ name, version, architecture, sourceName, sourceVersion }: SystemPackage): Component {
  const terms = SYSTEM_LICENCES.find(({ packages }) => packages.test(name));
  if (!terms) throw new BuildError(`the licence of ${name} is unknown: add it to build/extension/components.ts`);
  const distribution = /^ID="?(\w+)/m.exec(readFileSync("/etc/os-release", "utf8"))?.[1] ?? "debian";
  return {
    name,
    version,
    purl: `pkg:deb/${distribution}/${encodeURIComponent(name)}@${encodeURIComponent(version)}?arch=${architecture}`,
    licence: terms.licence,
    licenceFiles: [`/usr/share/doc/${name}/copyright`, `/usr/share/common-licenses/${terms.text}`],
    origin: `Copied unchanged. Its source is the ${distribution} package ${sourceName} ${sourceVersion}.`,
  };
}
