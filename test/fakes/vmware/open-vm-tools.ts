import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type HostOptions, startVmwareHost, type VmwareHost } from "./host.ts";

// Debian's open-vm-tools as a guest of the test host, in namespaces of its own. It needs root.

const TOOLS = join(import.meta.dirname, "../../../_out/peers/open-vm-tools");
export const LIBVMTOOLS = join(TOOLS, "usr/lib/x86_64-linux-gnu/libvmtools.so.0");

export interface Guest {
  /** Lines for `ip -batch`. `nicCommands` writes them. */
  links?: string[];
  resolvConf?: string;
  /** Seconds between reports. By default open-vm-tools's own 30. */
  pollInterval?: number;
}

/** A link that is up, with no address but these. */
export function nicCommands(name: string, mac: string, addresses: string[]): string[] {
  return [
    `link add ${name} address ${mac} type veth peer name veth-${name}`,
    ...[name, `veth-${name}`].flatMap((link) => [`link set ${link} addrgenmode none`, `link set ${link} up`]),
    ...addresses.map((address) => `addr add ${address} dev ${name}${address.includes(":") ? " nodad" : ""}`),
  ];
}

export function startToolsHost(options?: HostOptions, test?: { after(action: () => void): void }): Promise<VmwareHost> {
  if (!existsSync(LIBVMTOOLS)) throw new Error("open-vm-tools is missing: run test/peers/open-vm-tools.sh");
  return startVmwareHost({ ...options, files: [LIBVMTOOLS, join(TOOLS, "usr/bin/vmware-rpctool")] }, test);
}

/** The command line for `host.run`. */
export function jailed(host: VmwareHost, command: string[], guest: Guest = {}): string[] {
  const { links = [], resolvConf = "", pollInterval = 30 } = guest;
  const scripts = ["poweron", "poweroff", "suspend", "resume"].map((name) => `${name}-script=/bin/true\n`).join("");
  const files = {
    links: links.map((line) => `${line}\n`).join(""),
    "etc/resolv.conf": resolvConf,
    "etc/passwd": "root:x:0:0::/:/bin/sh\n",
    "etc/nsswitch.conf": "hosts: files\n",
    "etc/vmware-tools/tools.conf":
      `[logging]\nlog=false\n[guestinfo]\ndisable-perf-mon=true\npoll-interval=${pollInterval}\n` +
      `[vmbackup]\nenableSyncDriver=false\nexecScripts=false\n[guestoperations]\ndisabled=true\n` +
      `[powerops]\n${scripts}`,
  };
  mkdirSync(join(host.folder, "etc/vmware-tools"), { recursive: true });
  for (const [name, content] of Object.entries(files)) writeFileSync(join(host.folder, name), content);
  const unshare = ["unshare", "--mount", "--net", "--pid", "--uts", "--ipc", "--fork", "--kill-child"];
  return [...unshare, join(import.meta.dirname, "jail.sh"), TOOLS, host.folder, ...command];
}

/** Starts the daemon with the plugins for reports, power, VIX and quiescing. Its id is then `host.guestPid`. */
export function startVmtoolsd(host: VmwareHost, guest?: Guest) {
  const daemon = ["vmtoolsd", "--common-path", "/plugins/common", "--plugin-path", "/plugins/vmsvc"];
  const [supervisor, ...rest] = [...host.wrapper, ...jailed(host, daemon, guest)];
  const child = spawn(supervisor, rest, { stdio: ["ignore", "ignore", "inherit"] });
  const exited = once(child, "close");
  const calls = join(host.folder, "shutdown-calls");
  return {
    /** The arguments of each call of `shutdown`. */
    shutdownCalls: (): string[] => (existsSync(calls) ? readFileSync(calls, "utf8").trimEnd().split("\n") : []),
    async stop(): Promise<void> {
      child.kill("SIGKILL");
      await exited;
    },
  };
}
