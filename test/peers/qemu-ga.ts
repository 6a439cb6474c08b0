import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { QemuClient } from "../rigs/qemu-client.ts";

const QEMU_GA = join(import.meta.dirname, "../../_out/peers/qemu-ga/usr/sbin/qemu-ga");
/** Namespaces do not wall off the disks, the clock or the files, so all that changes anything is blocked. */
const BLOCKED =
  `shutdown suspend-disk suspend-ram suspend-hybrid fsfreeze-freeze fsfreeze-freeze-list fsfreeze-thaw fstrim
  set-time set-vcpus set-memory-blocks set-user-password exec exec-status file-open file-close file-read file-write
  file-seek file-flush ssh-get-authorized-keys ssh-add-authorized-keys ssh-remove-authorized-keys`.split(/\s+/);

export interface QemuGa {
  readonly socket: string;
  /** Of qemu-ga itself, as this process sees it. */
  readonly pid: number;
  stop(): Promise<void>;
}

/** The real qemu-ga on a Unix socket, in private namespaces with `eth0` (192.0.2.10/24) and `podLinks` more links. */
export async function startQemuGa({ podLinks = 0 } = {}): Promise<QemuGa> {
  if (!existsSync(QEMU_GA)) throw new Error("qemu-ga is missing: run test/peers/qemu-ga.sh");
  const folder = mkdtempSync(join(tmpdir(), "qemu-ga-"));
  const socket = join(folder, "qga.sock");
  const links = ["eth0", ...Array.from({ length: podLinks }, (_, n) => `lxc${n}`)];
  // As on a node, the far end of each pair is in another network namespace.
  const script = `set -e
    mount -t tmpfs run /run
    ip netns add pods
    ip -batch -
    exec "$@"`;
  const command = [QEMU_GA, "-m", "unix-listen", "-p", socket, "-t", folder, "-f", join(folder, "pid")];
  const walls = ["--net", "--mount", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"];
  const blocked = BLOCKED.map((name) => `guest-${name}`).join();
  const child = spawn(
    "setpriv",
    ["--pdeathsig", "KILL", "unshare", ...walls, "sh", "-c", script, "sh", ...command, "-b", blocked],
    { stdio: ["pipe", "ignore", "inherit"], env: { PATH: "/usr/sbin:/usr/bin:/sbin:/bin" } },
  );
  const exited = once(child, "close");
  child.stdin.end(
    [
      "link set lo up",
      ...links.map((name, n) => `link add ${name} up type veth peer name far${n} netns pods`),
      "address add 192.0.2.10/24 dev eth0\n",
    ].join("\n"),
  );
  const stop = async () => {
    child.kill("SIGKILL");
    await exited;
    rmSync(folder, { recursive: true, force: true });
  };
  try {
    (await QemuClient.connect(socket)).close();
  } catch (error) {
    await stop();
    throw error;
  }
  const parent = (pid: string) => /^PPid:\s*(\d+)/m.exec(readStatus(pid))?.[1];
  const pid = Number(readdirSync("/proc").find((entry) => parent(entry) === String(child.pid)));
  return { socket, pid, stop };
}

function readStatus(pid: string): string {
  try {
    return readFileSync(`/proc/${pid}/status`, "utf8");
  } catch {
    return "";
  }
}
