import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { after, before, describe, test } from "node:test";
import { baseConfig } from "../fakes/machined/configs.ts";
import { machinedState, withMachined } from "../fakes/vm/machined.ts";
import { startVm, type Vm } from "../fakes/vm/vm.ts";
import { FILESYSTEM_MODULES, makeDisk } from "../peers/qemu-disks.ts";
import { Root } from "../rigs/agent.ts";
import { QemuClient, request } from "../rigs/qemu-client.ts";
import { LEASE, MAC } from "../rigs/qemu-rig.ts";

// One boot serves all of these tests, in order.

const POD_VOLUME = "/var/lib/kubelet/pods/1/volumes/pvc";
const scratch = new Root();
const disks = [
  makeDisk(scratch.path, "ephemeral", "xfs", "9G"),
  makeDisk(scratch.path, "pod", "ext4", "16M"),
  makeDisk(scratch.path, "user", "ext4", "16M"),
];
let vm: Vm;

before(async () => {
  const node = { config: baseConfig(), running: true, nics: [{ name: "eth0", mac: MAC, lease: LEASE }] };
  const qemuArguments = disks.flatMap((file) => ["-drive", `if=virtio,format=raw,discard=unmap,file=${file}`]);
  vm = await startVm(withMachined(node, { nics: [MAC], agentPort: false, modules: FILESYSTEM_MODULES, qemuArguments }));
  await vm.sh("mount -t debugfs debug /sys/kernel/debug");
  await machinedState(vm);
  await startAgent();
});
after(async () => {
  await vm?.close();
  scratch.remove();
});

async function startAgent() {
  await vm.sh("rm -f /run/talos-guest-agent/status.json");
  await vm.startAgent({ GUEST_AGENT_FREEZE: "var" });
}

function channelIs(state) {
  return vm.until(`the channel to be ${state}`, async () => {
    const { status, output } = await vm.run("cat /run/talos-guest-agent/status.json");
    const channel = status === 0 && JSON.parse(output).channels.qemu;
    return channel.state === state && channel;
  });
}

const logged = (text) => vm.until(`"${text}" on the console`, () => vm.console().includes(text));

async function call(execute, args?) {
  const reply = await vm.askAgent(execute, args);
  return reply.return ?? assert.fail(`${execute}: ${reply.error.desc}`);
}

describe("the virtio-serial port", () => {
  const plug = (id, name, chardev?) =>
    vm.qmp("device_add", { driver: "virtserialport", bus: "agent-serial.0", id, name, chardev });
  let device: string;

  /** Waits until the guest knows that the host has gone, and the agent has made no read for three seconds. */
  async function detachedAndQuiet() {
    const state = `/sys/kernel/debug/virtio-ports/${device.slice("/dev/".length)}`;
    await vm.until("the host to detach", async () => (await vm.sh(`cat ${state}`)).includes("host_connected: 0"));
    const reads = "grep syscr /proc/$(cat /tmp/agent.pid)/io";
    await vm.until("the agent to rest", async () => {
      const [first, second] = (await vm.sh(`${reads}; sleep 3; ${reads}`)).split("\n");
      return first === second;
    });
  }

  test("is found by its name when it appears late", async () => {
    await channelIs("absent");
    await plug("other-port", "org.qemu.guest_agent.1");
    await plug("qga-port", "org.qemu.guest_agent.0", "qga");
    device = (await channelIs("connected")).detail;
    assert.match(device, /^\/dev\/vport\dp2$/);
    await logged("addresses: 192.0.2.50");
    assert.equal((await call("guest-network-get-interfaces"))[0]["ip-addresses"][0]["ip-address"], "192.0.2.50");
  });

  test("is not polled while the host is detached, and half a request is dropped", async () => {
    const leaving = await QemuClient.connect(vm.agentSocket);
    leaving.send(`${request("guest-ping")}{"execute":"guest-`);
    await leaving.line();
    leaving.close();
    await detachedAndQuiet();
    assert.deepEqual(await call("guest-ping"), {});
  });

  test("serves clients that follow each other at once, each leaving half a request", async () => {
    for (let id = 1; id <= 50; id++) {
      const qga = await QemuClient.connect(vm.agentSocket);
      qga.send(`${request("guest-sync-delimited", { id })}${request("guest-ping", {})}{"execute":`);
      assert.equal((await qga.line()) + (await qga.line()), `\xff{"return": ${id}}\n{"return": {}}\n`);
      qga.close();
    }
    await detachedAndQuiet();
  });

  test("carries a reply of many writes, and outlives a client that leaves in the middle of one", async () => {
    const id = "0123456789".repeat(60_000);
    const qga = await QemuClient.connect(vm.agentSocket);
    qga.send(JSON.stringify({ execute: "guest-ping", id }).repeat(2));
    assert.equal(JSON.parse(await qga.line()).id, id);
    qga.close();
    await detachedAndQuiet();
    assert.deepEqual(await call("guest-ping"), {});
  });

  test("survives an unplug", async () => {
    await vm.qmp("device_del", { id: "qga-port" });
    await channelIs("absent");
    await plug("qga-port", "org.qemu.guest_agent.0", "qga");
    device = (await channelIs("connected")).detail;
    assert.deepEqual(await call("guest-ping"), {});
  });

  test("is left to a program that holds it, and taken once that has gone", async () => {
    await vm.stopAgent();
    const holder = await vm.sh(`exec 4<>${device}; sleep 9999 >/dev/null & echo $!`);
    await startAgent();
    assert.equal((await channelIs("yielded")).detail, `another program holds ${device}`);
    await vm.sh(`kill ${holder}`);
    await channelIs("connected");
    assert.deepEqual(await call("guest-ping"), {});
  });
});

describe("FREEZE=var", () => {
  let writes = 0;

  /** Freezes, and starts a write that the kernel is seen to hold up. Gives a wait for its end. */
  async function freezeAndWrite() {
    assert.equal(await call("guest-fsfreeze-freeze"), 1);
    const name = `write-${++writes}`;
    const pid = (await vm.sh(`(echo data >/var/${name}; echo >/tmp/${name}) >/dev/null 2>&1 & echo $!`)).trim();
    await vm.until("the write to block", async () => (await vm.sh(`cat /proc/${pid}/wchan`)) === "percpu_rwsem_wait");
    return {
      hasEnded: async () => (await vm.run(`test -e /tmp/${name} && grep data /var/${name}`)).status === 0,
    };
  }

  test("freezes nothing while /var is a plain folder, or a folder of another file system", async () => {
    const attempt = async () => [await call("guest-fsfreeze-freeze"), await call("guest-fsfreeze-thaw")];
    assert.deepEqual(await attempt(), [0, 0]);
    await vm.sh("mkdir /mnt; mount -t ext4 /dev/vdc /mnt; mkdir /mnt/node; mount --bind /mnt/node /var; umount /mnt");
    assert.deepEqual(await attempt(), [0, 0]);
    await vm.sh("umount /var");
  });

  test("a write blocks until the thaw, and other volumes stay writable", async () => {
    await vm.sh(`mount -t xfs /dev/vda /var; mkdir -p ${POD_VOLUME} /var/mnt/user
      mount -t ext4 /dev/vdb ${POD_VOLUME}; mount -t ext4 /dev/vdc /var/mnt/user`);
    const write = await freezeAndWrite();
    await vm.sh(`echo data >${POD_VOLUME}/file; echo data >/var/mnt/user/file`);
    assert.equal(await call("guest-fsfreeze-status"), "frozen");
    assert.match((await vm.askAgent("guest-fstrim")).error.desc, /frozen/);
    assert.equal(await write.hasEnded(), false);
    assert.equal(await call("guest-fsfreeze-thaw"), 1);
    await vm.until("the write", write.hasEnded);
  });

  test("etcd's own partition is frozen too, and thawed after a crash", async () => {
    await vm.sh("umount /var/mnt/user; mkdir -p /var/lib/etcd; mount -t ext4 /dev/vdc /var/lib/etcd");
    assert.equal(await call("guest-fsfreeze-freeze"), 2);
    const pid = (await vm.sh("(echo data >/var/lib/etcd/wal; echo >/tmp/wal) >/dev/null 2>&1 & echo $!")).trim();
    await vm.until("the write to block", async () => (await vm.sh(`cat /proc/${pid}/wchan`)) === "percpu_rwsem_wait");
    await vm.stopAgent("KILL");
    await startAgent();
    await vm.until("the write", async () => (await vm.run("test -e /tmp/wal")).status === 0);
    await vm.sh("umount /var/lib/etcd; mount -t ext4 /dev/vdc /var/mnt/user");
  });

  test("the timer thaws", async () => {
    await vm.until("the write", (await freezeAndWrite()).hasEnded);
    await logged("the host sent no thaw within 30 s");
    assert.equal(await call("guest-fsfreeze-status"), "thawed");
  });

  test("SIGTERM thaws", async () => {
    const write = await freezeAndWrite();
    await vm.stopAgent("TERM");
    await vm.until("the write", write.hasEnded);
    await logged("the agent is stopping");
    await startAgent();
  });

  test("the next start thaws after a kill", async () => {
    const write = await freezeAndWrite();
    await vm.stopAgent("KILL");
    assert.equal(await write.hasEnded(), false);
    await startAgent();
    await vm.until("the write", write.hasEnded);
    assert.equal(await call("guest-fsfreeze-status"), "thawed");
  });

  test("another program's freeze is neither claimed nor undone", async () => {
    await vm.sh("fsfreeze --freeze /var");
    assert.match((await vm.askAgent("guest-fsfreeze-freeze")).error.desc, /another program froze/);
    assert.equal(await call("guest-fsfreeze-thaw"), 0);
    // This fails on a file system that is not frozen.
    await vm.sh("fsfreeze --unfreeze /var");
  });

  test("a freeze flushes the node's volumes, and a trim gives their space back to the host", async () => {
    const allocated = () => statSync(disks[0]).blocks * 512;
    await vm.sh("yes | head -c 20000000 >/var/large; echo flushed-for-the-host >/var/mnt/user/note");
    await call("guest-fsfreeze-freeze");
    await call("guest-fsfreeze-thaw");
    assert.ok(readFileSync(disks[2]).includes("flushed-for-the-host"));

    await vm.sh("rm /var/large; fsfreeze --freeze /var; fsfreeze --unfreeze /var");
    const before = allocated();
    const { paths } = await call("guest-fstrim");
    assert.deepEqual(
      paths.map(({ path, error }) => error ?? path),
      ["/var", "/var/mnt/user"],
    );
    assert.ok(paths[0].trimmed > 8.5 * 2 ** 30, "all three steps were made");
    assert.ok(before - allocated() >= 19_000_000);
  });

  test("/var can be unmounted, and its device is then free", async () => {
    await vm.sh(`umount ${POD_VOLUME} /var/mnt/user /var; test ! -e /sys/fs/xfs/vda; mount -t xfs /dev/vda /var`);
    assert.deepEqual(await call("guest-ping"), {});
  });

  test("a shutdown thaws first", async () => {
    await freezeAndWrite();
    const qga = await QemuClient.connect(vm.agentSocket);
    qga.send(request("guest-shutdown"));
    await assert.rejects(qga.line(), /closed before a reply/);
    await vm.exited;
    assert.match(vm.console().split("froze /var").at(-1), /thawed \/var.*machined: shutdown force=true/s);
  });
});
