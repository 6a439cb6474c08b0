import { BuildError } from "./project.ts";

/** A processor, under the names that each tool has for it. */
export interface Target {
  /** As OCI and Talos say it. */
  readonly arch: "amd64" | "arm64";
  readonly nodeArch: "x64" | "arm64";
  readonly gnuArch: "x86_64" | "aarch64";
  /** The dynamic loader, at the path that Node's ELF header names. */
  readonly loader: string;
}

export const TARGETS: readonly Target[] = [
  { arch: "amd64", nodeArch: "x64", gnuArch: "x86_64", loader: "lib64/ld-linux-x86-64.so.2" },
  { arch: "arm64", nodeArch: "arm64", gnuArch: "aarch64", loader: "lib/ld-linux-aarch64.so.1" },
];

export function findTarget(name: string): Target {
  const target = TARGETS.find(({ arch, nodeArch }) => name === arch || name === nodeArch);
  if (!target) throw new BuildError(`unknown architecture "${name}": use amd64 or arm64`);
  return target;
}

export function isHost(target: Target): boolean {
  return target.nodeArch === process.arch;
}

export function toolchain(target: Target): { readonly cc: string; readonly strip: string; readonly readelf: string } {
  if (isHost(target)) return { cc: process.env.CC || "cc", strip: "strip", readelf: "readelf" };
  const prefix = `${target.gnuArch}-linux-gnu-`;
  return { cc: `${prefix}gcc`, strip: `${prefix}strip`, readelf: `${prefix}readelf` };
}

/** What goes before a command so that a foreign program runs here. */
export function emulator(target: Target): readonly [string, ...string[]] {
  return [`qemu-${target.gnuArch}-static`, "-L", `/usr/${target.gnuArch}-linux-gnu`];
}
