import "../rigs/loopback.ts";
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { OUT } from "../../build/project.ts";
import { buriedByCaphv } from "../fakes/caphv.ts";
import { sendPackage } from "../fakes/vmware/customization.ts";
import { caseGuestinfo } from "../fakes/vmware/host.ts";
import { startGuest } from "../fakes/vmware/rig.ts";
import { custCfg, packageOf } from "../generators/packages.ts";
import { caseFiles } from "../rigs/drives.ts";
import { example, fill, manifests } from "../rigs/examples.ts";
import { caughtUp, startWithDisc } from "../rigs/node-with-disc.ts";
import { scratchFolder, succeed } from "../rigs/scratch.ts";

// A node of each example, with the config that talosctl generates from its patches, has no warning once it has joined.

const work = scratchFolder({ after });
const nic = (mac, lease?) => [{ name: "eth0", mac, lease }];

function generated(type, patches) {
  const words = `gen config demo https://192.0.2.10:6443 -t ${type} -o -`.split(" ");
  const command = [join(OUT, "peers/conda/bin/talosctl"), ...words, ...patches.flatMap((p) => ["--config-patch", p])];
  return `${succeed(command, { cwd: work, env: { HOME: work } })}\n`;
}

function ofClusterApi(name, type) {
  const spec = (wanted) => manifests(name).find(({ kind }) => kind === wanted).spec;
  const role =
    type === "worker"
      ? spec("TalosConfigTemplate").template.spec
      : spec("TalosControlPlane").controlPlaneConfig.controlplane;
  return generated(type, role.strategicPatches);
}

const ofTerraform = (folder, type) =>
  generated(type, [fill(example(`${folder}/${type}.yaml`), { INSTALLER: "example.com/installer", VIP: "192.0.2.10" })]);

/** What Proxmox VE puts on its cloud-init drive beside the network. */
const PROXMOX_USER_DATA =
  "#cloud-config\nhostname: demo-1\nmanage_etc_hosts: true\nfqdn: demo-1\nchpasswd:\n  expire: False\nusers:\n  - default\npackage_upgrade: true\n";

/** Each starts a node, and gives the codes of the notes that it is expected to have. */
const EXAMPLES = {
  async capv(t, type) {
    const userdata = { userdata: btoa(ofClusterApi("capv.yaml", type)), "userdata.encoding": "base64" };
    const guestinfo = { ...caseGuestinfo("capv-ipam-static"), ...userdata };
    const options = { platform: "metal", nics: nic("00:50:56:aa:00:01"), config: undefined, running: false };
    const guest = await startGuest(t, options, { guestinfo });
    const isSettled = () => guest.agent.log.includes("blanked guestinfo.userdata");
    return { ...guest, notes: ["accept-ra"], isSettled };
  },
  async capmox(t, type) {
    // Talos's own reader takes all of this file.
    const platformNetwork = {
      addresses: [{ link: "eth0", address: "192.0.2.151/24" }],
      routes: [{ link: "eth0", via: "192.0.2.254" }],
      hostname: "mox-control-plane-d5s8k",
    };
    const config = ofClusterApi("capmox.yaml", type);
    const options = { platform: "nocloud", nics: nic("bc:24:11:aa:00:01"), config, platformNetwork };
    return { ...(await startWithDisc(t, options, { ...caseFiles("capmox-wrapper"), "user-data": config })), notes: [] };
  },
  async caphv(t, type) {
    const files = {
      ...caseFiles("caphv-no-network-config"),
      "user-data": buriedByCaphv(ofClusterApi("caphv.yaml", type)),
    };
    const nics = nic("52:54:00:aa:00:01", { address: "192.0.2.50/24", gateway: "192.0.2.1" });
    return { ...(await startWithDisc(t, { platform: "metal", nics }, files)), notes: ["config-recovered"] };
  },
  async terraform(t, type) {
    const files = { ...caseFiles("pve-static-second-nic-unlisted"), "user-data": PROXMOX_USER_DATA };
    const rig = await startWithDisc(t, { platform: "metal", nics: nic("bc:24:11:aa:00:01") }, files);
    await rig.agent.waitForStatus("applied");
    rig.node.applyAsUser(ofTerraform("terraform", type), "auto");
    return { ...rig, notes: [] };
  },
  async "terraform-vsphere"(t, type) {
    const options = { platform: "metal", nics: nic("00:50:56:aa:00:01"), config: undefined, running: false };
    const guest = await startGuest(t, options);
    await guest.agent.waitForStatus(({ channels }) => channels.vmware.state === "connected");
    await sendPackage((command) => guest.host.ask(command), packageOf(custCfg()));
    await guest.agent.waitForStatus("applied");
    guest.node.applyAsUser(ofTerraform("terraform-vsphere", type), "auto");
    return { ...guest, notes: [] };
  },
};

for (const [name, start] of Object.entries(EXAMPLES)) {
  for (const type of ["controlplane", "worker"]) {
    test(`a healthy ${type} of the example ${name} has no warning`, async (t) => {
      const { node, agent, notes, isSettled = () => true } = await start(t, type);
      await agent.waitForStatus(({ state, cause }) => state === "applied" && cause.startsWith("the "));
      await agent.waitFor("the agent's entries", () => node.agentWrites.length > 0 && node.stage !== "maintenance");
      node.finishBoot();
      await agent.waitFor("the node to settle", isSettled);
      await caughtUp({ node }, agent);
      const { warnings, noteCodes } = await agent.waitForStatus("applied");
      assert.deepEqual([warnings, noteCodes], [[], notes]);
    });
  }
}
