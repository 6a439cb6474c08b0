import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { waitFor } from "../rigs/agent.ts";

const DRIVER = "/usr/lib/x86_64-linux-gnu/libvirt/connection-driver/libvirt_driver_qemu.so";

const QEMU_CONF = `user = "root"
group = "root"
security_driver = "none"
cgroup_controllers = []
namespaces = []
remember_owner = 0
stdio_handler = "file"
`;

/** Its own /dev has no KVM and no disks, and all that libvirt writes ends with the namespaces. */
const SETUP = `set -e
mount -t tmpfs dev /dev
mkdir /dev/net
for node in "null c 1 3" "zero c 1 5" "random c 1 8" "urandom c 1 9" "net/tun c 10 200"; do mknod -m 666 /dev/$node; done
for folder in /run /var/lib /var/log /var/cache; do mount -t tmpfs empty $folder; done
mount -t sysfs -o ro sys /sys
mount -t overlay -o "lowerdir=$PWD/etc:/etc" etc /etc
mount --bind "$PWD/etc/libvirt" /etc/libvirt
/usr/sbin/libvirtd &
wait`;

export interface Libvirt {
  /** Gives standard output, and rejects if virsh fails. */
  virsh(...args: string[]): Promise<string>;
  /** Ends the daemon and its domains. */
  stop(): Promise<void>;
}

/** Debian's libvirtd with only its QEMU driver, in private mount, PID and network namespaces, working in `folder`. */
export async function startLibvirt(folder: string): Promise<Libvirt> {
  if (!existsSync(DRIVER)) throw new Error("libvirt is missing: run test/peers/libvirt.sh");
  for (const name of ["etc/libvirt", "drivers", "sockets"]) mkdirSync(join(folder, name), { recursive: true });
  symlinkSync(DRIVER, join(folder, "drivers/libvirt_driver_qemu.so"));
  writeFileSync(join(folder, "etc/libvirt/qemu.conf"), QEMU_CONF);
  // It looks up Debian's default account before it reads qemu.conf.
  writeFileSync(join(folder, "etc/passwd"), "root:x:0:0::/root:\nlibvirt-qemu:x:64055:64055::/:\n");
  writeFileSync(join(folder, "etc/group"), "root:x:0:\nlibvirt-qemu:x:64055:\n");
  const sockets = join(folder, "sockets");
  writeFileSync(join(folder, "etc/libvirt/libvirtd.conf"), `auth_unix_rw = "none"\nunix_sock_dir = "${sockets}"\n`);

  const walls = ["--net", "--mount", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"];
  const env = { PATH: "/usr/sbin:/usr/bin:/sbin:/bin", LIBVIRT_DRIVER_DIR: join(folder, "drivers") };
  const daemon = spawn("setpriv", ["--pdeathsig", "KILL", "unshare", ...walls, "sh", "-c", SETUP], {
    cwd: folder,
    env,
  });
  let log = "";
  daemon.stderr.on("data", (text) => (log += text));
  const exited = once(daemon, "close");

  const uri = `qemu+unix:///system?socket=${sockets}/libvirt-sock`;
  const libvirt: Libvirt = {
    virsh: (...args) =>
      promisify(execFile)("virsh", ["-c", uri, ...args], { env }).then(
        ({ stdout }) => stdout,
        (error) => Promise.reject(new Error(`${error.message}libvirtd said:\n${log}`)),
      ),
    async stop() {
      daemon.kill("SIGKILL");
      await exited;
    },
  };
  await waitFor("libvirtd", () => daemon.exitCode !== null || existsSync(join(sockets, "libvirt-sock")));
  if (daemon.exitCode !== null) throw new Error(`libvirtd did not start:\n${log}`);
  return libvirt;
}
