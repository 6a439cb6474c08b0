import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { dmiSaysVmware } from "node-vmtools-rpc";
import { parse } from "yaml";
import { NAME } from "../../build/project.ts";
import type { Agent, Rig } from "./agent.ts";
import { attempt, succeed } from "./scratch.ts";

const AF_VSOCK = 40;

export interface ServiceOptions {
  /** Added to the arguments of the service spec. */
  args?: string[];
  /** A static qemu-user, for an extension of another architecture. */
  emulator?: string;
}

/** The service's own root, in an unpacked extension. */
export function serviceRoot(tree: string): string {
  return join(tree, "rootfs/usr/local/lib/containers", NAME);
}

/**
 * Runs the service of an unpacked extension under runc, from its own spec and much as Talos does. The rig's root stands
 * for the node: it holds the source of every mount, and /sys. Unlike on Talos, the container has a network namespace
 * of its own, no capability, no device but /dev/null and no vsock, so it cannot reach the machine that runs the test.
 */
export function startService(tree: string, rig: Rig, { args = [], emulator }: ServiceOptions = {}): Agent {
  const spec = join(tree, `rootfs/usr/local/etc/containers/${NAME}.yaml`);
  const { entrypoint, args: ownArgs, environment = [], mounts, security } = parse(readFileSync(spec, "utf8")).container;
  const node = rig.root.path;
  const onNode = [{ source: "/sys", destination: "/sys", type: "bind", options: ["rbind", "ro"] }, ...mounts].map(
    (mount) => ({ ...mount, source: join(node, mount.source) }),
  );
  // Talos makes a missing source too.
  for (const { source } of onNode) mkdirSync(source, { recursive: true });
  succeed(["mknod", "--mode=666", join(node, "dev/null"), "c", "1", "3"]);

  const config = {
    ociVersion: "1.0.2",
    root: { path: serviceRoot(tree), readonly: !security.writeableRootfs },
    process: {
      cwd: "/",
      args: [...(emulator ? ["/emulator"] : []), entrypoint, ...ownArgs, ...args],
      env: environment,
      capabilities: {},
      noNewPrivileges: true,
    },
    mounts: [
      { source: "proc", destination: "/proc", type: "proc" },
      ...onNode,
      ...(emulator ? [{ source: emulator, destination: "/emulator", type: "bind", options: ["bind", "ro"] }] : []),
    ],
    linux: {
      namespaces: ["pid", "ipc", "uts", "mount", "network"].map((type) => ({ type })),
      // The command line is this machine's. No namespace hides the backdoor, so on VMware the addon goes.
      maskedPaths: [...security.maskedPaths, "/proc/cmdline", ...(dmiSaysVmware() ? ["/vmtools.node"] : [])],
      seccomp: {
        defaultAction: "SCMP_ACT_ALLOW",
        syscalls: [
          { names: ["socket"], action: "SCMP_ACT_ERRNO", args: [{ index: 0, value: AF_VSOCK, op: "SCMP_CMP_EQ" }] },
        ],
      },
    },
  };
  writeFileSync(join(node, "config.json"), JSON.stringify(config));

  const runc = ["runc", "--root", join(node, "runc")];
  const id = basename(node);
  // The wrapper drops the command line that it is handed, since the spec has its own.
  const command = [...runc, "run", "--bundle", node, "--pid-file", join(node, "pid"), id];
  const agent = rig.startAgent({ wrapper: ["sh", "-c", `exec ${command.join(" ")}`], network: "empty" });
  // runc passes on every signal but SIGKILL, which would leave the container running.
  agent.kill = () => {
    attempt([...runc, "delete", "--force", id]);
    return agent.exited;
  };
  return agent;
}
