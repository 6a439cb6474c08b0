import { spawn } from "node:child_process";
import { once } from "node:events";
import { succeed } from "./scratch.ts";

/** A network namespace with no way out, whose one NIC is `eth0`. It needs root, and lasts as long as `owner`. */
export async function privateNetwork(owner: { after(action: () => void): void }, mac: string) {
  // It ends with its standard input, and so with this process. Its first line says that the namespace is there.
  const holder = spawn("unshare", ["--net", "sh", "-c", "echo; exec cat"], { stdio: ["pipe", "pipe", "inherit"] });
  owner.after(() => holder.stdin.end());
  await once(holder.stdout, "readable");
  if (holder.stdout.read() === null) throw new Error("cannot make a network namespace: this needs root");

  const enter = ["nsenter", `--net=/proc/${holder.pid}/ns/net`];
  /** Runs commands of iproute2's `ip` there, and gives their output. */
  const ip = (...commands: string[]) => succeed([...enter, "ip", "-batch", "-"], { input: `${commands.join("\n")}\n` });
  // The other end gives the NIC its carrier.
  ip(`link add eth0 address ${mac} type veth peer name wire`, "link set wire addrgenmode none", "link set wire up");
  return { enter, ip };
}
