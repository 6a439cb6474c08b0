import { type ChildProcess, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { buildGuest, type GuestOptions, KERNEL_ARGUMENTS } from "./initramfs.ts";
import { LineSocket, PATIENCE_MS } from "./line-socket.ts";

// A real QEMU guest in software emulation. Each NIC ends in a hub of its own, so there is no route out.

export interface VmOptions extends GuestOptions {
  /** Images for the IDE drives `cd0`, `cd1`...; undefined makes an empty drive. */
  readonly cdroms?: readonly (Uint8Array | undefined)[];
  /** Images for the virtio disks `disk0`, `disk1`... */
  readonly disks?: readonly Uint8Array[];
  /** The MACs of eth0, eth1... */
  readonly nics?: readonly string[];
  readonly smbios?: { readonly serial?: string; readonly uuid?: string };
  readonly fwCfg?: Readonly<Record<string, string | Uint8Array>>;
  readonly kernelArguments?: string;
  /** False leaves the chardev `qga` and the bus `agent-serial.0` without the port `qga-port`. */
  readonly agentPort?: boolean;
  readonly qemuArguments?: readonly string[];
}

/** Resolves once the guest takes commands. The caller must `close` it. */
export async function startVm(options: VmOptions = {}): Promise<Vm> {
  const folder = mkdtempSync(path.join(tmpdir(), "vm-"));
  let vm: Vm | undefined;
  try {
    vm = new Vm(folder, options);
    await vm.connect();
    return vm;
  } catch (error) {
    const log = vm?.console() ?? "";
    await vm?.close();
    rmSync(folder, { recursive: true, force: true });
    throw new Error(`the VM did not start:\n${log}`, { cause: error });
  }
}

export class Vm {
  readonly folder: string;
  /** The host's end of the guest agent port. QEMU serves one client at a time. */
  readonly agentSocket: string;
  /** Resolves when QEMU ends, which a power-off and a reboot both cause. */
  readonly exited: Promise<unknown>;
  readonly #qemu: ChildProcess;
  #errors = "";
  #serial = 0;
  #shell!: LineSocket;
  #monitor!: LineSocket;

  constructor(folder: string, options: VmOptions) {
    this.folder = folder;
    this.agentSocket = path.join(folder, "qga.sock");
    // The parent-death signal takes QEMU down with a test that is killed.
    const command = ["--pdeathsig", "KILL", "qemu-system-x86_64", ...this.#arguments(options)];
    this.#qemu = spawn("setpriv", command, { cwd: this.folder, stdio: ["ignore", "ignore", "pipe"] });
    this.#qemu.stderr?.on("data", (text) => (this.#errors += text));
    this.exited = new Promise((resolve) => this.#qemu.on("close", resolve));
  }

  #arguments(options: VmOptions): string[] {
    const { kernel, initramfs } = buildGuest(this.folder, options);
    const escaped = (value: string) => value.replaceAll(",", ",,");
    return [
      "-accel tcg -cpu qemu64 -machine pc,vmport=off -m 1024 -nodefaults -display none -no-reboot -S",
      "-serial file:console.log -qmp unix:qmp.sock,server=on,wait=off",
      "-chardev socket,id=shell,path=shell.sock,server=on,wait=off -device virtio-serial-pci,id=shell-serial",
      "-device virtserialport,bus=shell-serial.0,chardev=shell,name=test.shell",
      "-chardev socket,id=qga,path=qga.sock,server=on,wait=off -device virtio-serial-pci,id=agent-serial",
      ...(options.agentPort === false
        ? []
        : ["-device virtserialport,id=qga-port,bus=agent-serial.0,chardev=qga,name=org.qemu.guest_agent.0"]),
      ...(options.cdroms ?? []).map(
        (image, n) =>
          `-drive if=none,id=cd${n}-drive,media=cdrom${image ? `,format=raw,file=${this.#save(image)}` : ""} ` +
          `-device ide-cd,id=cd${n},drive=cd${n}-drive,bus=ide.${n >> 1},unit=${n & 1}`,
      ),
      ...(options.disks ?? []).map(
        (image, n) =>
          `-drive if=none,id=disk${n}-drive,format=raw,discard=unmap,file=${this.#save(image)} ` +
          `-device virtio-blk-pci,id=disk${n},drive=disk${n}-drive`,
      ),
      ...(options.nics ?? []).map(
        (mac, n) => `-netdev hubport,id=net${n},hubid=${n} -device virtio-net-pci,netdev=net${n},mac=${mac},romfile=`,
      ),
      ...Object.entries(options.fwCfg ?? {}).map(([name, value]) => `-fw_cfg name=${name},file=${this.#save(value)}`),
    ]
      .flatMap((words) => words.split(" "))
      .concat(
        ["-kernel", kernel, "-initrd", initramfs, "-append", `${KERNEL_ARGUMENTS} ${options.kernelArguments ?? ""}`],
        Object.entries(options.smbios ?? {}).flatMap(([key, value]) => ["-smbios", `type=1,${key}=${escaped(value)}`]),
        options.qemuArguments ?? [],
      );
  }

  /** Writes an image into the VM's folder, which is QEMU's working directory. */
  #save(content: string | Uint8Array): string {
    const name = `image-${this.#serial++}`;
    writeFileSync(path.join(this.folder, name), content);
    return name;
  }

  async connect(): Promise<void> {
    const open = (name: string) => LineSocket.open(path.join(this.folder, name)).catch(() => undefined);
    this.#monitor = await this.until("QEMU's monitor", () => open("qmp.sock"));
    await this.qmp("qmp_capabilities");
    this.#shell = await this.until("the shell's socket", () => open("shell.sock"));
    await this.qmp("cont");
    await this.#shell.exchange(undefined);
  }

  /** Polls until `probe` gives something truthy. A failure shows the console. */
  async until<T>(what: string, probe: () => T | Promise<T>): Promise<NonNullable<Exclude<T, false>>> {
    for (const end = Date.now() + PATIENCE_MS; Date.now() < end && this.#qemu.exitCode === null; await delay(300)) {
      const value = await probe();
      if (value) return value as NonNullable<Exclude<T, false>>;
    }
    throw new Error(`gave up waiting for ${what}\n${this.console()}`);
  }

  /** The serial console, which has the agent's log, and QEMU's own messages. */
  console(): string {
    const file = path.join(this.folder, "console.log");
    return (existsSync(file) ? readFileSync(file, "utf8") : "") + this.#errors;
  }

  /** Runs busybox shell commands in the guest. `agent ARGS` runs the shipped binary in its root. */
  async run(script: string): Promise<{ status: number; output: string }> {
    const [status, output = ""] = (await this.#shell.exchange(Buffer.from(script).toString("base64"))).split(" ");
    return { status: Number(status), output: Buffer.from(output, "base64").toString() };
  }

  /** Like `run`, but any failing command throws. */
  async sh(script: string): Promise<string> {
    const { status, output } = await this.run(`set -e\n${script}`);
    if (status !== 0) throw new Error(`${script}\nended with status ${status}:\n${output}`);
    return output;
  }

  async startAgent(environment: Readonly<Record<string, string>> = {}): Promise<void> {
    const variables = Object.entries(environment).map(([name, value]) => `${name}='${value}'`);
    await this.sh(
      `(${variables.join(" ")} agent run & echo $! >/tmp/agent.pid; wait $! || echo "agent ended with status $?"
        rm /tmp/agent.pid) >/dev/console 2>&1 &
      until [ -s /tmp/agent.pid ]; do sleep 0.1; done`,
    );
  }

  /** Signals the agent and waits for it to end. */
  async stopAgent(signal: "TERM" | "KILL" = "TERM"): Promise<void> {
    await this.sh(`kill -${signal} $(cat /tmp/agent.pid); while [ -e /tmp/agent.pid ]; do sleep 0.1; done`);
  }

  async qmp(execute: string, args?: object) {
    const isAnswer = (line: string) => /^\{"(return|error)"/.test(line);
    const answer = JSON.parse(await this.#monitor.exchange(JSON.stringify({ execute, arguments: args }), isAnswer));
    if (answer.error) throw new Error(`${execute}: ${answer.error.desc}`);
    return answer.return;
  }

  /** One guest agent command on a connection of its own. Returns the whole reply, and waits for an agent to come. */
  async askAgent(execute: string, args?: object) {
    const socket = await LineSocket.open(this.agentSocket);
    try {
      const id = randomInt(2 ** 31);
      const request = JSON.stringify({ execute, arguments: args, id });
      const { id: _, ...reply } = JSON.parse(await socket.exchange(request, (line) => line.includes(String(id))));
      return reply;
    } finally {
      socket.close();
    }
  }

  async eject(id = "cd0"): Promise<void> {
    await this.qmp("eject", { id });
  }

  async insert(image: Uint8Array, id = "cd0"): Promise<void> {
    await this.qmp("blockdev-change-medium", { id, filename: this.#save(image), format: "raw" });
  }

  async plugNic(mac: string): Promise<void> {
    const hubid = 100 + this.#serial++;
    await this.qmp("netdev_add", { type: "hubport", id: `net${hubid}`, hubid });
    await this.qmp("device_add", { driver: "virtio-net-pci", netdev: `net${hubid}`, mac, romfile: "" });
  }

  /** Returns the device's id, for `device_del`. */
  async plugDisk(image: Uint8Array): Promise<string> {
    const id = this.#save(image);
    await this.qmp("blockdev-add", {
      driver: "raw",
      "node-name": `${id}-drive`,
      file: { driver: "file", filename: id },
    });
    await this.qmp("device_add", { driver: "virtio-blk-pci", id, drive: `${id}-drive` });
    return id;
  }

  async close(): Promise<void> {
    this.#shell?.close();
    this.#monitor?.close();
    this.#qemu.kill("SIGKILL");
    await this.exited;
    rmSync(this.folder, { recursive: true, force: true });
  }
}
