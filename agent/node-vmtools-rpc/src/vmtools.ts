import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type Addon, loadAddon } from "./addon.ts";
import { type Backdoor, cpuSaysVmware, probeBackdoor } from "./backdoor.ts";
import { BackdoorLink } from "./backdoor-link.ts";
import { type Clock, systemClock } from "./clock.ts";
import { VmtoolsError } from "./error.ts";
import type { Dialer, Transport } from "./link.ts";
import { type Requester, Rpci } from "./rpci.ts";
import { type ServeOptions, serveCommands } from "./tclo.ts";
import { dialVsock } from "./vsock-link.ts";

export interface Vmtools extends Requester {
  /** What carried the last request. */
  readonly transport: Transport | undefined;
  /** Answers the host's commands until `signal` aborts. Only one program in a VM can do so at a time. */
  serve(options: ServeOptions, signal: AbortSignal): Promise<void>;
  /** Lets go of the connection for requests. A later request makes a new one. */
  close(): void;
}

export interface VmtoolsOptions {
  /** For a program that is bundled, and ships the addon somewhere of its own. */
  readonly addonPath?: string;
  /** The folder that stands for `/` when DMI is read. */
  readonly root?: string;
  readonly clock?: Clock;
}

/** Whether the firmware tables under `root` name VMware. */
export function dmiSaysVmware(root = "/"): boolean {
  return ["sys_vendor", "product_name"].some((name) => {
    try {
      return /vmware/i.test(readFileSync(join(root, "sys/class/dmi/id", name), "latin1"));
    } catch {
      return false;
    }
  });
}

export function createVmtools(addon: Addon, clock: Clock): Vmtools {
  let backdoor: Backdoor | undefined;
  const dialer: Dialer = {
    vsock: (protocol, signal) => dialVsock(addon, clock, protocol, signal),
    backdoor(protocol) {
      backdoor ??= probeBackdoor(addon);
      if (backdoor === undefined) throw new VmtoolsError("unavailable", "the host does not answer on the backdoor");
      return new BackdoorLink(backdoor, clock, protocol);
    },
  };
  const rpci = new Rpci(dialer, clock);
  return {
    get transport() {
      return rpci.transport;
    },
    request: (message, signal) => rpci.request(message, signal),
    serve: (options, signal) => serveCommands(dialer, clock, options, signal),
    close: () => rpci.close(),
  };
}

/**
 * The way to the host, or undefined if this is not a VMware guest. No channel is opened yet, and on any other
 * machine neither the backdoor nor vsock is touched. Throws `unsupported` if the addon cannot be loaded.
 */
export function openVmtools({ addonPath, root, clock = systemClock }: VmtoolsOptions = {}): Vmtools | undefined {
  const { platform, arch } = process;
  // arm64 has no CPUID, which leaves the firmware's word.
  if (platform !== "linux" || !(arch === "x64" || (arch === "arm64" && dmiSaysVmware(root)))) return undefined;
  const addon = loadAddon(addonPath ?? join(import.meta.dirname, "..", "dist", `vmtools-${arch}.node`));
  return arch === "arm64" || cpuSaysVmware(addon) ? createVmtools(addon, clock) : undefined;
}
