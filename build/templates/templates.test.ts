import assert from "node:assert/strict";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { recordingPrograms } from "../../test/fakes/recording-programs.ts";
import { attempt, scratchFolder } from "../../test/rigs/scratch.ts";

// A name that a careless script would split, or print so that a shell runs part of it.
const IMAGE = "it's a $(disk).img";
const ARGUMENTS = {
  vsphere: [IMAGE, "talos 1.12"],
  proxmox: [IMAGE, "9000", "talos", "local-lvm"],
  harvester: [IMAGE, "default/talos-v1.12.6", "www", "https://files.example.com/images/"],
};

function run(t, command, env = {}) {
  const programs = recordingPrograms(t, "govc", "qm", "zstd", "qemu-img", "kubectl");
  const cwd = scratchFolder(t);
  writeFileSync(join(cwd, IMAGE), "");
  const result = attempt(command, { cwd, env: { PATH: programs.PATH, TMPDIR: ".", GOVC_NETWORK: "", ...env } });
  assert.deepEqual(readdirSync(cwd), [IMAGE], "nothing is left behind");
  const calls = programs.calls().map((call) => call.map((word) => word.replace(/\.\/talos-template\.\d+/, "WORK")));
  return { ...result, calls };
}

const script = (name, ...args) => [join(import.meta.dirname, `${name}.sh`), ...args];

test("vSphere: the OVA is imported, grown and snapshotted, and never started", (t) => {
  const name = "talos 1.12";
  assert.deepEqual(run(t, script("vsphere", IMAGE, name, "60"), { GOVC_NETWORK: "Node Net" }).calls, [
    ["govc", "import.ova", "-name", name, "-net", "Node Net", IMAGE],
    ["govc", "vm.change", "-vm", name, "-e", "disk.enableUUID=TRUE"],
    ["govc", "vm.disk.change", "-vm", name, "-size", "60G"],
    ["govc", "snapshot.create", "-vm", name, "root"],
    ["govc", "vm.markastemplate", name],
  ]);
});

test("Proxmox: the VM has the agent's channel and the disk, and leaves ide0 free", (t) => {
  const [unpack, create, ...rest] = run(t, script("proxmox", ...ARGUMENTS.proxmox, "vmbr7")).calls;
  assert.deepEqual(unpack, ["zstd", "--decompress", "--sparse", IMAGE, "-o", "WORK/disk.raw"]);
  const line = create.join(" ");
  assert.match(line, /^qm create 9000 --name talos .*--agent 1 --net0 virtio,bridge=vmbr7 /);
  assert.match(line, /--scsi0 local-lvm:0,import-from=WORK\/disk.raw --boot order=scsi0$/);
  assert.doesNotMatch(line, /--ide0|--start/);
  assert.deepEqual(rest, [["qm", "template", "9000"]]);
});

test("Harvester: the image points at the converted disk", (t) => {
  const [, convert, apply] = run(t, script("harvester", ...ARGUMENTS.harvester)).calls;
  assert.equal(convert.join(" "), "qemu-img convert -f raw -O qcow2 WORK/disk.raw www/talos-v1.12.6.qcow2");
  assert.deepEqual(parse(apply.at(-1)), {
    apiVersion: "harvesterhci.io/v1beta1",
    kind: "VirtualMachineImage",
    metadata: { namespace: "default", name: "talos-v1.12.6" },
    spec: {
      displayName: "talos-v1.12.6",
      sourceType: "download",
      url: "https://files.example.com/images/talos-v1.12.6.qcow2",
    },
  });
});

for (const [name, args] of Object.entries(ARGUMENTS)) {
  test(`${name}: a dry run runs nothing, and prints a script that does what a real run does`, (t) => {
    const dry = run(t, script(name, "--dry-run", ...args));
    assert.deepEqual([dry.status, dry.calls], [0, []]);
    const real = run(t, script(name, ...args));
    assert.equal(real.status, 0, real.stderr);
    assert.deepEqual(run(t, ["sh", "-ec", dry.stdout]).calls, real.calls);
  });

  test(`${name}: it has help, and runs nothing on wrong usage or a missing image`, (t) => {
    assert.match(run(t, script(name, "--help")).stdout, new RegExp(`^Usage: ${name}.sh`));
    for (const [wrong, status, message] of [
      [[], 2, /expected/],
      [[...args, "--dry-run"], 2, /options come first/],
      [["absent.img", ...args.slice(1)], 1, /absent.img is not a file/],
    ]) {
      const result = run(t, script(name, ...wrong));
      assert.deepEqual([result.status, result.calls], [status, []]);
      assert.match(result.stderr, message);
    }
  });
}

test("a VM that could not be made is not turned into a template: the ID may be someone else's", (t) => {
  const { status, calls } = run(t, script("proxmox", ...ARGUMENTS.proxmox), { FAIL_AT: "create" });
  assert.deepEqual([status, calls.at(-1)[1]], [1, "create"]);
});

test("a value of the wrong form is named", (t) => {
  for (const [command, message] of [
    [script("vsphere", IMAGE, "talos", "40G"), /DISK_GIB must be a number, not "40G"/],
    [script("proxmox", IMAGE, "talos", "9000", "local"), /VMID must be a number, not "talos"/],
    [script("harvester", IMAGE, "talos", "www", "https://files.example.com"), /NAMESPACE\/NAME .*not "talos"/],
    [script("harvester", IMAGE, "default/talos", "www", "files.example.com"), /URL must be .*not "files.example.com"/],
  ]) {
    assert.match(run(t, command).stderr, message);
  }
});
