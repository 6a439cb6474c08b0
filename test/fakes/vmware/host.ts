import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { AGENT_BINARY } from "../../rigs/agent.ts";
import { BackdoorHost } from "./backdoor.ts";
import { serveSupervisor, supervisorCommand, type Trap } from "./supervisor.ts";
import { Vmx, type VmxOptions } from "./vmx.ts";
import { VsockHost } from "./vsock.ts";

export interface HostOptions extends VmxOptions {
  /** The programs and libraries whose CPUID must say VMware. By default the agent's addon. */
  files?: string[];
}

/** A stand-in for ESXi. It runs on the test's own event loop, so never wait for its guest synchronously. */
export class VmwareHost extends Vmx {
  /** Where its sockets are. A guest in a mount namespace of its own needs it at the same path. */
  readonly folder = mkdtempSync(join(tmpdir(), "vmware-"));
  readonly backdoor = new BackdoorHost(this);
  readonly vsock = new VsockHost(this);
  /** A command line that is put after this one runs as a guest of this host. */
  wrapper: string[] = [];
  /** The thread that came to the host last. In the agent and in vmtoolsd it has the id of the process. */
  guestPid = 0;
  readonly #supervisors = new Set<Socket>();
  readonly #server = createServer((socket) => {
    this.#supervisors.add(socket.on("error", () => {}));
    serveSupervisor(socket, (trap) => this.#answer(trap));
  });

  async listen(files: string[]): Promise<void> {
    const path = join(this.folder, "supervisor");
    this.wrapper = await supervisorCommand(path, files);
    await Promise.all([once(this.#server.listen(path), "listening"), this.vsock.listen(this.folder)]);
  }

  /** Runs a program as a guest, to its end. */
  async run(command: string[], options: { cwd?: string; env?: NodeJS.ProcessEnv } = {}) {
    const [supervisor, ...rest] = [...this.wrapper, ...command];
    const child = spawn(supervisor, rest, { ...options, stdio: ["ignore", "pipe", "pipe"], timeout: 120_000 });
    const [stdout, stderr, [status]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    return { status, stdout, stderr };
  }

  /** A guest that is still running ends when it next comes to the host. */
  close(): void {
    this.forget();
    this.#server.close();
    this.vsock.close();
    for (const socket of this.#supervisors) socket.destroy();
    rmSync(this.folder, { recursive: true, force: true });
  }

  #answer(trap: Trap): void {
    this.guestPid = trap.thread;
    if (trap.kind === "cpuid") this.backdoor.cpuid(trap.words);
    else if (["in", "outs", "ins"].includes(trap.kind)) this.backdoor.answer(trap);
    else this.vsock.answer(trap);
  }
}

/** Given a test's context, the host closes when the test ends. */
export async function startVmwareHost(
  { files = [join(dirname(AGENT_BINARY), "vmtools.node")], ...options }: HostOptions = {},
  test?: { after(action: () => void): void },
): Promise<VmwareHost> {
  const host = new VmwareHost(options);
  test?.after(() => host.close());
  await host.listen(files);
  return host;
}

/** The metadata of a case in test/fixtures/cases/, as guestinfo. */
export function caseGuestinfo(name: string): Record<string, Buffer> {
  const folder = join(import.meta.dirname, "../../fixtures/cases", name);
  return Object.fromEntries(["metadata", "metadata.encoding"].map((key) => [key, readFileSync(join(folder, key))]));
}
