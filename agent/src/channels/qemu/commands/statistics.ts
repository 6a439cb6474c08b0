import { join } from "node:path";
import { listFolder, readAttribute } from "../../../host/kernel-files.ts";
import type { Json } from "../wire/json.ts";
import { ProtocolError } from "../wire/protocol-error.ts";
import type { Commands, QemuContext } from "./command.ts";

// The names that QEMU's schema gives to the columns of /proc/stat and /proc/diskstats. Older kernels have fewer.
const CPU_COLUMNS = "user nice system idle iowait irq softirq steal guest guestnice".split(" ");
const DISK_COLUMNS =
  `read-ios read-merges read-sectors read-ticks write-ios write-merges write-sectors write-ticks ios-pgr
  total-ticks weight-ticks discard-ios discard-merges discard-sectors discard-ticks flush-ios flush-ticks`.split(/\s+/);
/** /proc/stat counts in hundredths of a second on every architecture that Talos has, and QEMU in milliseconds. */
const MS_PER_TICK = 10n;
const MEMORY = "sys/devices/system/memory";

/** The kernel's counters, which KubeVirt's statistics ask for. */
export function statisticsCommands({ root }: QemuContext): Commands {
  function read(path: string): string {
    const text = readAttribute(root, path);
    if (text === undefined) throw new ProtocolError(`cannot read /${path}`);
    return text;
  }

  return {
    "guest-get-cpustats": {
      run: () =>
        [...read("proc/stat").matchAll(/^cpu(\d+)((?: +\d+){4,})$/gm)].map(([, cpu, ticks = ""]) => ({
          type: "linux",
          cpu: Number(cpu),
          ...counters(CPU_COLUMNS, ticks, MS_PER_TICK),
        })),
    },
    "guest-get-diskstats": {
      run: () =>
        [...read("proc/diskstats").matchAll(/^ *(\d+) +(\d+) (\S+)((?: +\d+){11,})$/gm)].map(
          ([, major, minor, name, values = ""]) => ({
            name,
            major: Number(major),
            minor: Number(minor),
            stats: counters(DISK_COLUMNS, values, 1n),
          }),
        ),
    },
    "guest-get-memory-blocks": {
      // A kernel without memory hotplug has no blocks. None can be taken offline, as the agent refuses that command.
      run: () =>
        listFolder(root, MEMORY)
          .filter((name) => /^memory\d+$/.test(name))
          .map((name) => ({
            "phys-index": Number(name.slice("memory".length)),
            online: readAttribute(root, MEMORY, name, "state") !== "offline",
            "can-offline": false,
          })),
    },
    "guest-get-memory-block-info": {
      run: () => ({ size: Number.parseInt(read(join(MEMORY, "block_size_bytes")), 16) }),
    },
  };
}

function counters(names: readonly string[], values: string, unit: bigint): Record<string, Json> {
  const numbers = values.trim().split(/ +/).slice(0, names.length);
  return Object.fromEntries(numbers.map((value, column) => [names[column], BigInt(value) * unit]));
}
