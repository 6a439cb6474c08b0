import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { baseConfig } from "../fakes/machined/configs.ts";
import { buildGuest, KERNEL_ARGUMENTS } from "../fakes/vm/initramfs.ts";
import { PATIENCE_MS } from "../fakes/vm/line-socket.ts";
import { withMachined } from "../fakes/vm/machined.ts";
import { makeIso } from "../generators/iso.ts";
import { FILESYSTEM_MODULES, makeDisk } from "../peers/qemu-disks.ts";
import { startLibvirt } from "../peers/qemu-libvirt.ts";
import { Root, waitFor } from "../rigs/agent.ts";
import { caseFiles } from "../rigs/drives.ts";
import { MAC } from "../rigs/qemu-rig.ts";

/** A domain in software emulation. Its NIC ends in a tap device of libvirt's empty network namespace. */
function writeDomain(folder: Root): string {
  const boot = "mount -t xfs /dev/vda /var; GUEST_AGENT_FREEZE=var agent run >/dev/console 2>&1 &";
  const mounts = [{ device: "/dev/vda", path: "/var", size: 2 ** 30, available: 2 ** 29 }];
  const guest = withMachined({ config: baseConfig(), mounts }, { modules: FILESYSTEM_MODULES, boot });
  const { kernel, initramfs } = buildGuest(folder.path, guest);
  folder.write("cidata.iso", makeIso(caseFiles("capmox-wrapper")));
  folder.write(
    "domain.xml",
    `<domain type="qemu">
      <name>node</name>
      <memory unit="MiB">1024</memory>
      <os>
        <type arch="x86_64" machine="pc">hvm</type>
        <kernel>${kernel}</kernel><initrd>${initramfs}</initrd><cmdline>${KERNEL_ARGUMENTS}</cmdline>
      </os>
      <features><acpi/><vmport state="off"/></features>
      <devices>
        <disk type="file"><source file="${makeDisk(folder.path, "var", "xfs", "1G")}"/><target dev="vda"/></disk>
        <disk type="file" device="cdrom"><source file="${folder.path}/cidata.iso"/><target dev="hdc"/></disk>
        <interface type="ethernet"><mac address="${MAC}"/><model type="virtio"/><rom enabled="no"/></interface>
        <channel type="unix"><target type="virtio" name="org.qemu.guest_agent.0"/></channel>
        <serial type="file"><source path="${folder.path}/console.log" append="on"/></serial>
        <controller type="usb" model="none"/><memballoon model="none"/>
      </devices>
    </domain>`,
  );
  return join(folder.path, "domain.xml");
}

test("the real libvirt drives the agent in a VM", async (t) => {
  const folder = new Root();
  const { virsh, stop } = await startLibvirt(folder.path);
  t.after(() => stop().then(() => folder.remove()));
  await virsh("define", writeDomain(folder));
  await virsh("start", "node");

  const console = () => readFileSync(join(folder.path, "console.log"), "utf8");
  const until = (what, probe) =>
    waitFor(
      () => `${what}\n${console()}`,
      () => delay(1000).then(probe),
      PATIENCE_MS,
    );
  const addresses = () => virsh("domifaddr", "node", "--source", "agent").catch(() => "");
  const untilAddressed = () => until("the address", async () => (await addresses()).includes("192.0.2.151"));
  await untilAddressed();

  await t.test("domifaddr has the address of the metadata, and no other", async () => {
    const rows = (await addresses()).trim().split("\n").slice(2);
    assert.deepEqual(
      rows.map((row) => row.trim().split(/ +/)),
      [["eth0", MAC, "ipv4", "192.0.2.151/24"]],
    );
  });

  await t.test("guestinfo, with every type named so that none may fail", async () => {
    const types = ["--user", "--os", "--timezone", "--hostname", "--filesystem", "--disk", "--interface"];
    const lines = (await virsh("guestinfo", "node", ...types)).matchAll(/^(\S+) *: (.*)$/gm);
    const info = Object.fromEntries([...lines].map(([, key, value]) => [key, value]));
    const expected = {
      "user.count": "0",
      "os.id": "talos",
      "os.version-id": "v1.12.6",
      "timezone.offset": "0",
      hostname: "mox-control-plane-d5s8k",
      "fs.0.mountpoint": "/var",
      "fs.0.fstype": "xfs",
      "if.0.addr.0.addr": "192.0.2.151",
      // libvirt finds these by matching the agent's bus addresses with the domain's.
      "fs.0.disk.0.alias": "vda",
      "disk.0.name": "/dev/sr0",
      "disk.0.alias": "hdc",
      "disk.1.alias": "vda",
    };
    assert.deepEqual(Object.fromEntries(Object.keys(expected).map((key) => [key, info[key]])), expected);
  });

  await t.test("domfsinfo", async () => {
    assert.match(await virsh("domfsinfo", "node"), /^ *\/var +vda +xfs +vda *$/m);
  });

  await t.test("domfsfreeze, domfsthaw and domfstrim", async () => {
    for (const only of [[], ["--mountpoint", "/var"]]) {
      assert.match(await virsh("domfsfreeze", "node", ...only), /Froze 1 filesystem/);
      assert.match(await virsh("domfsthaw", "node"), /Thawed 1 filesystem/);
    }
    await virsh("domfstrim", "node");
  });

  await t.test("a password is refused", async () => {
    await assert.rejects(virsh("set-user-password", "node", "root", "x"), /has been disabled/);
  });

  await t.test("reboot, then shutdown", async () => {
    await virsh("reboot", "node", "--mode", "agent");
    assert.match(console(), /machined: reboot/);
    await untilAddressed();
    await virsh("shutdown", "node", "--mode", "agent");
    await until("the domain to end", async () => (await virsh("domstate", "node")).includes("shut off"));
    assert.match(console(), /machined: shutdown force=true/);
  });
});
