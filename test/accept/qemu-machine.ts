import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { LineSocket } from "../fakes/vm/line-socket.ts";
import { makeIso } from "../generators/iso.ts";
import { waitFor } from "../rigs/agent.ts";
import { succeed } from "../rigs/scratch.ts";
import { DISK_SIZE } from "./boot-files.ts";
import type { Disc, Hardware, Machine, Nic, PowerEvent } from "./machine.ts";
import { addPort } from "./network.ts";
import type { Talos } from "./options.ts";

/** Some sandboxes have a /dev/kvm that cannot run a guest. Their CPU shows no virtualization. */
export const HAS_KVM = existsSync("/dev/kvm") && /\b(vmx|svm)\b/.test(readFileSync("/proc/cpuinfo", "utf8"));

/** Westmere is the x86-64-v2 that Talos needs, without the later instructions that QEMU emulates slowly. */
const CPU = HAS_KVM ? "-accel kvm -cpu host -smp 2" : "-accel tcg -cpu Westmere";

const KERNEL_ARGUMENTS = [
  "console=ttyS0 printk.devkmsg=on slab_nomerge pti=on net.ifnames=0",
  "talos.dashboard.disabled=1 talos.auditd.disabled=1",
  // Talos demands the first `pti`, and Linux obeys the last. Emulated, it would flush the TLB at each system call.
  HAS_KVM ? "" : "pti=off mitigations=off init_on_alloc=0 no_timer_check cryptomgr.notests",
  // So does each switch between processes, and fine timers make Go programs switch all the time.
  HAS_KVM ? "" : "highres=off preempt=none",
].join(" ");

type RealTalos = Exclude<Talos, { kind: "stand-in" }>;

/** A QEMU guest. It runs in the life's network namespace, where its NICs are ports of the test's bridges. */
export class QemuMachine implements Machine {
  readonly hardware: Hardware;
  readonly agentSocket: string;
  readonly #folder: string;
  readonly #talos: RealTalos;
  readonly #shared: string;
  #boots = 0;
  #qemu!: ChildProcess;
  #exited!: Promise<unknown>;
  #monitor!: LineSocket;

  /** `shared` has the files of boot-files.ts. */
  constructor(folder: string, hardware: Hardware, talos: RealTalos, shared: string) {
    this.hardware = hardware;
    this.agentSocket = join(folder, "agent.sock");
    this.#folder = folder;
    this.#talos = talos;
    this.#shared = shared;
    const base = talos.kind === "image" ? talos.image : join(shared, "disk.raw");
    const { format } = JSON.parse(succeed(["qemu-img", "info", "--output=json", base]));
    succeed(["qemu-img", "create", "-f", "qcow2", "-b", base, "-F", format, "disk.qcow2", DISK_SIZE], { cwd: folder });
  }

  async powerOn(): Promise<void> {
    this.#boots++;
    const socket = join(this.#folder, "qmp.sock");
    rmSync(socket, { force: true });
    this.#qemu = spawn("qemu-system-x86_64", this.#arguments(), { cwd: this.#folder, stdio: ["ignore", 2, 2] });
    this.#exited = once(this.#qemu, "exit");
    this.#monitor = await waitFor("QEMU's monitor", () => {
      if (this.#qemu.exitCode !== null) throw new Error(`QEMU ended with status ${this.#qemu.exitCode}`);
      return LineSocket.open(socket).catch(() => undefined);
    });
    await this.#qmp("qmp_capabilities");
    for (const nic of this.hardware.nics) await this.#addNic(nic);
    if (this.hardware.disc) await this.insertDisc(this.hardware.disc);
    await this.#qmp("cont");
  }

  #arguments(): string[] {
    const { uuid, platform, hasAgent } = this.hardware;
    const common = [
      `${CPU} -machine pc,vmport=off -m 3072 -uuid ${uuid} -nodefaults -display none -S`,
      // QEMU stops at the end of a boot, and its SHUTDOWN event tells a reboot from a power-off.
      "-action reboot=shutdown,shutdown=pause",
      `-serial file:console-${this.#boots}.log -qmp unix:qmp.sock,server=on,wait=off -device virtio-rng-pci`,
      "-chardev socket,id=agent,path=agent.sock,server=on,wait=off -device virtio-serial-pci",
      "-device virtserialport,chardev=agent,name=org.qemu.guest_agent.0",
      "-drive if=none,id=disk,file=disk.qcow2,cache=unsafe -device virtio-blk-pci,drive=disk,bootindex=1",
      "-drive if=none,id=disc,media=cdrom -device ide-cd,id=cd,drive=disc",
    ].flatMap((words) => words.split(" "));
    if (this.#talos.kind === "image") return common;
    const initramfs = hasAgent ? join(this.#shared, "initramfs") : this.#talos.initramfs;
    const line = `talos.platform=${platform} ${KERNEL_ARGUMENTS}`;
    return [...common, "-kernel", this.#talos.kernel, "-initrd", initramfs, "-append", line];
  }

  async untilOff(): Promise<PowerEvent> {
    const event = JSON.parse(await this.#monitor.exchange(undefined, (line) => line.includes('"SHUTDOWN"')));
    await this.powerOff();
    return event.data.reason === "guest-reset" ? "reboot" : "shutdown";
  }

  async powerOff(): Promise<void> {
    this.#monitor.close();
    // On SIGTERM, QEMU writes out what the guest has sent to the disk.
    this.#qemu.kill();
    await this.#exited;
  }

  async insertDisc(disc: Disc): Promise<void> {
    this.hardware.disc = disc;
    writeFileSync(join(this.#folder, "disc.iso"), makeIso(disc.files, disc.label));
    await this.#qmp("blockdev-change-medium", { id: "cd", filename: "disc.iso", format: "raw" });
  }

  async ejectDisc(): Promise<void> {
    this.hardware.disc = undefined;
    await this.#qmp("eject", { id: "cd", force: true });
  }

  async plug(nic: Nic): Promise<void> {
    this.hardware.nics = [...this.hardware.nics, nic];
    await this.#addNic(nic);
  }

  async #addNic(nic: Nic): Promise<void> {
    const ifname = addPort(nic.network);
    await this.#qmp("netdev_add", { type: "tap", id: ifname, ifname, script: "no", downscript: "no" });
    // LACP takes only a link that tells its speed and is full duplex.
    const link = { mac: nic.mac, speed: 1000, duplex: "full" };
    await this.#qmp("device_add", { driver: "virtio-net-pci", id: idOf(nic), netdev: ifname, romfile: "", ...link });
  }

  async unplug(nic: Nic): Promise<void> {
    this.hardware.nics = this.hardware.nics.filter(({ mac }) => mac !== nic.mac);
    await this.#qmp("device_del", { id: idOf(nic) });
    await this.#monitor.exchange(
      undefined,
      (line) => line.includes("DEVICE_DELETED") && line.includes(`"${idOf(nic)}"`),
    );
  }

  copyDiskTo(other: this): void {
    copyFileSync(join(this.#folder, "disk.qcow2"), join(other.#folder, "disk.qcow2"));
  }

  recordOnDisk(): string | undefined {
    const run = (command: string) => succeed(command.split(" "), { cwd: this.#folder });
    run("qemu-img convert -O raw disk.qcow2 disk.raw");
    const { partitions } = JSON.parse(run("sfdisk --json disk.raw")).partitiontable;
    const { start, size } = partitions.find(({ name }: { name: string }) => name === "META");
    run(`dd if=disk.raw of=meta.raw skip=${start} count=${size}`);
    run("rm disk.raw");
    const meta = readFileSync(join(this.#folder, "meta.raw"));
    const at = meta.indexOf("# talos-guest-agent record");
    // The four bytes before a value are its length.
    return at < 0 ? undefined : meta.toString("utf8", at, at + meta.readUInt32BE(at - 4));
  }

  console(): string {
    return readFileSync(join(this.#folder, `console-${this.#boots}.log`), "utf8");
  }

  names(): string[] {
    return this.console().match(/(?<=setting hostname .*"hostname": ")[^"]*/g) ?? [];
  }

  async #qmp(execute: string, args?: object): Promise<void> {
    const isAnswer = (line: string) => /^\{"(return|error)"/.test(line);
    const { error } = JSON.parse(await this.#monitor.exchange(JSON.stringify({ execute, arguments: args }), isAnswer));
    if (error) throw new Error(`${execute}: ${error.desc}`);
  }
}

function idOf({ mac }: Nic): string {
  return `nic-${mac.replaceAll(":", "")}`;
}
