import { loadavg, release, version } from "node:os";
import { join } from "node:path";
import { listFolder, readAttribute } from "./kernel-files.ts";

// Only facts that no namespace changes are read here. The host name and the mounts would be the container's.

export interface Kernel {
  readonly release: string;
  readonly version: string;
  /** As `uname -m` prints it. */
  readonly machine: string;
}

export interface Cpu {
  readonly id: number;
  readonly online: boolean;
}

export function readKernel(root: string): Kernel {
  return {
    release: readAttribute(root, "proc/sys/kernel/osrelease") ?? release(),
    version: readAttribute(root, "proc/sys/kernel/version") ?? version(),
    machine: process.arch === "arm64" ? "aarch64" : "x86_64",
  };
}

/** The averages over 1, 5 and 15 minutes. */
export function readLoad(root: string): readonly number[] {
  const match = /^(\d+\.\d+) (\d+\.\d+) (\d+\.\d+) /.exec(readAttribute(root, "proc/loadavg") ?? "");
  return match?.slice(1).map(Number) ?? loadavg();
}

export function readCpus(root: string): Cpu[] {
  const folder = join(root, "sys/devices/system/cpu");
  return (
    listFolder(folder)
      .filter((name) => /^cpu\d+$/.test(name))
      // A CPU that cannot be taken offline has no `online` file.
      .map((name) => ({ id: Number(name.slice(3)), online: readAttribute(folder, name, "online") !== "0" }))
  );
}
