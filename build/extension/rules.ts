// Imager checks few of Talos's rules for an extension. One that breaks the others builds, boots and never starts.
import path from "node:path";
import { list } from "tar";
import * as v from "valibot";
import { parseDocument } from "yaml";
import { manifestSchema, serviceSchema } from "./schemas.ts";

export interface Entry {
  readonly path: string;
  /** As the tar package names it: File, Directory, SymbolicLink, Link, FIFO... */
  readonly type: string;
  readonly mode: number;
  /** Only YAML files have it. */
  readonly text?: string;
}

export interface Expected {
  readonly name: string;
  readonly version: string;
  /** The extension must be compatible with each of these. */
  readonly talosVersions: readonly string[];
}

// Talos allows a few more, all for glibc, GPUs and NVMe.
const ALLOWED = /^rootfs\/(usr\/local|usr\/lib\/(firmware|modules|udev\/rules\.d)|etc\/cri\/conf\.d)\//;
const SPECS = "rootfs/usr/local/etc/containers";
const ROOTS = "rootfs/usr/local/lib/containers";

export function readEntries(file: string): Entry[] {
  const found: (Entry & { chunks: Buffer[] })[] = [];
  list({
    file,
    sync: true,
    strict: true,
    onReadEntry(entry) {
      const chunks: Buffer[] = [];
      found.push({ path: entry.path.replace(/\/$/, ""), type: entry.type, mode: entry.mode ?? 0, chunks });
      if (entry.path.endsWith(".yaml")) entry.on("data", (chunk: Buffer) => chunks.push(Buffer.from(chunk)));
    },
  });
  return found.map(({ chunks, ...entry }) => ({ ...entry, text: Buffer.concat(chunks).toString() }));
}

/** One line for each broken rule. */
export function checkExtension(entries: readonly Entry[], expected: Expected): string[] {
  return [...checkFiles(entries), ...checkManifest(entries, expected), ...checkServices(entries)];
}

function* checkFiles(entries: readonly Entry[]): Generator<string> {
  const seen = new Map<string, string>();
  for (const { path: name, type, mode } of entries) {
    const parent = path.dirname(name);
    if (seen.has(name)) yield `${name}: listed twice`;
    if (parent === "." && name !== "manifest.yaml" && name !== "rootfs") yield `${name}: not allowed at the top level`;
    if (parent !== "." && seen.get(parent) !== "Directory") yield `${name}: its folder is not listed before it`;
    if (type === "Link") yield `${name}: a hard link, which Talos unpacks as an empty file`;
    else if (!["File", "Directory", "SymbolicLink"].includes(type)) yield `${name}: a special file (${type})`;
    if (type === "Directory" && mode !== 0o755) yield `${name}: a folder's mode must be 0755`;
    if (type === "File" && mode & 0o002) yield `${name}: world-writable`;
    if (type !== "Directory" && parent !== "." && !ALLOWED.test(path.normalize(name))) {
      yield `${name}: outside the paths that an extension may use`;
    }
    seen.set(name, type);
  }
  if (seen.get("rootfs") !== "Directory") yield "rootfs: missing";
}

function* checkManifest(entries: readonly Entry[], expected: Expected): Generator<string> {
  const entry = entries.find(({ path: name }) => name === "manifest.yaml");
  if (!entry) return yield "manifest.yaml: missing";
  const metadata = (yield* decode(entry, manifestSchema))?.metadata;
  if (!metadata) return;
  for (const key of ["name", "version"] as const) {
    if (metadata[key] !== expected[key]) yield `manifest.yaml: the ${key} is ${metadata[key]}, not ${expected[key]}`;
  }
  const range = metadata.compatibility.talos.version;
  const [from = 0, below = Infinity] = range.match(/\d+\.\d+\.\d+/g)?.map(versionNumber) ?? [];
  for (const talos of expected.talosVersions) {
    const number = versionNumber(talos);
    if (number < from || number >= below) yield `manifest.yaml: "${range}" leaves out Talos ${talos}`;
  }
}

/** Like Talos, this drops a pre-release suffix. */
function versionNumber(version: string): number {
  return (version.match(/\d+/g) ?? []).slice(0, 3).reduce((sum, part) => sum * 1000 + Number(part), 0);
}

function* checkServices(entries: readonly Entry[]): Generator<string> {
  const specs = entries.filter(({ path: name }) => path.dirname(name) === SPECS);
  if (specs.length === 0) yield `${SPECS}: holds no service`;
  for (const entry of specs) {
    if (!entry.path.endsWith(".yaml")) {
      yield `${entry.path}: Talos loads only *.yaml`;
      continue;
    }
    const service = yield* decode(entry, serviceSchema);
    if (!service) continue;
    const entrypoint = path.join(ROOTS, service.name, service.container.entrypoint);
    if (!entries.some(({ path: name, type, mode }) => name === entrypoint && type === "File" && mode & 0o100)) {
      yield `${entry.path}: the entrypoint ${entrypoint} is not an executable file`;
    }
  }
}

function* decode<Output>(
  entry: Entry,
  schema: v.GenericSchema<unknown, Output>,
): Generator<string, Output | undefined> {
  const document = parseDocument(entry.text ?? "");
  for (const error of document.errors) yield `${entry.path}: ${error.message}`;
  if (document.errors.length > 0) return undefined;
  const result = v.safeParse(schema, document.toJS());
  for (const issue of result.issues ?? []) yield `${entry.path}: ${v.getDotPath(issue)}: ${issue.message}`;
  return result.success ? result.output : undefined;
}
