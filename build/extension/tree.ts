import { readFileSync } from "node:fs";
import path from "node:path";
import { parse } from "yaml";
import { ADDONS } from "../addons.ts";
import type { Binary } from "../binary.ts";
import { NAME, TOP } from "../project.ts";
import type { TreeFile } from "../tar.ts";
import type { Target } from "../targets.ts";
import { listComponents } from "./components.ts";
import { findLibraries } from "./libraries.ts";
import { spdxDocument } from "./sbom.ts";

const LOCAL = "rootfs/usr/local";
const SERVICE_ROOT = `${LOCAL}/lib/containers/${NAME}`;
const LICENCES = `${LOCAL}/share/licenses/${NAME}`;

/** Every file of the extension for one architecture. */
export function extensionTree(binary: Binary, target: Target): TreeFile[] {
  const copy = (source: string, to: string) => ({ path: to, content: readFileSync(path.resolve(TOP, source)) });
  const program = (source: string, to: string) => ({ ...copy(source, `${SERVICE_ROOT}/${to}`), executable: true });

  const libraries = findLibraries(binary.node.binary, target);
  const components = listComponents(binary, libraries);
  const spec = copy(`extension/${NAME}.yaml`, `${LOCAL}/etc/containers/${NAME}.yaml`);
  const mounts: { destination: string }[] = parse(spec.content.toString()).container.mounts;
  const mountPoints = ["/proc", "/sys", ...mounts.map(({ destination }) => destination)];

  return [
    copy("extension/manifest.yaml", "manifest.yaml"),
    spec,
    ...[NAME, ...Object.keys(ADDONS)].map((name) => program(path.join(binary.folder, name), name)),
    ...libraries.map((library) => program(library.source, library.path)),
    ...mountPoints.map((folder) => ({ path: SERVICE_ROOT + folder })),
    {
      path: `${LOCAL}/share/spdx/${NAME}.spdx.json`,
      content: `${JSON.stringify(spdxDocument(target.arch, components), undefined, 2)}\n`,
    },
    copy("LICENSE", `${LICENCES}/LICENSE`),
    ...components.flatMap(({ name, licenceFiles }) =>
      licenceFiles.map((file) => copy(file, `${LICENCES}/${name}/${path.basename(file)}`)),
    ),
  ];
}
