import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { baseConfig, vipNetwork } from "../fakes/machined/configs.ts";
import { AGENT_BINARY, startRig } from "../rigs/agent.ts";
import { eject, insert } from "../rigs/drives.ts";
import { QemuClient } from "../rigs/qemu-client.ts";
import { succeed } from "../rigs/scratch.ts";

// The shipped binary on a stand-in for Talos, in a scratch folder. It touches nothing else on this machine.

const IMAGE = join(import.meta.dirname, "../fixtures/qemu/iso/genisoimage-rr.iso.gz");
const MAC = "00:00:5e:00:53:01";
const VIP = "192.0.2.100";

function show(title, text) {
  console.log(`\n${title}\n${text.trimEnd().replace(/^(?=.)/gm, "    ")}`);
}

function describe(node) {
  const nics = node.network.links.filter(({ name }) => name !== "lo");
  const rows = nics.map(({ name }) => `${name}: ${node.addresses(name).join(", ") || "no address"}`);
  return [`Talos ${node.version} on ${node.platform}`, `host name: ${node.hostname}`, ...rows].join("\n");
}

/** The lines that went and came. The ledger's one long line is cut. */
function difference(before, after) {
  const rest = after.split("\n");
  const lines = before.split("\n").flatMap((line) => {
    const at = rest.indexOf(line);
    const added = rest.splice(0, at + 1).slice(0, -1);
    return at < 0 ? [`- ${line}`] : added.map((text) => `+ ${text}`);
  });
  return lines.map((line) => (line.length > 100 ? `${line.slice(0, 97)}...` : line)).join("\n");
}

const config = baseConfig({ network: vipNetwork(false, VIP) });
const rig = await startRig({ config, nics: [{ name: "eth0", mac: MAC }] });
const { node, root } = rig;
const socket = join(root.path, "qga.sock");
const command = (...words) => succeed([AGENT_BINARY, ...words, "--root", root.path]);

try {
  insert(root, gunzipSync(readFileSync(IMAGE)));
  show("1. A new control plane node. Its config has a VIP on eth0, and no address.", describe(node));
  show("2. The cidata disc in its drive, as `inspect` reads it.", command("inspect", join(root.path, "dev/sr0")));

  await rig.startAgent().waitForStatus("applied");
  show("3. The agent starts, and changes the machine config through the Talos API.", difference(config, node.config));
  assert.deepEqual(node.addresses(), ["192.0.2.10/24"]);

  eject(root);
  await rig.reboot({ running: true, nics: [{ name: "ens18", mac: MAC }] });
  node.addForeign({
    links: [{ name: "cni0", kind: "bridge" }],
    addresses: [
      { link: "cni0", address: "10.244.0.1/24" },
      { link: "ens18", address: `${VIP}/32` },
    ],
  });
  show("4. A reboot without the disc. The NIC has a new name, and now a VIP and a CNI are up too.", describe(node));

  await rig.startAgent({ args: ["--qga-listen", socket] }).waitForStatus("applied");
  const host = await QemuClient.connect(socket);
  const interfaces = await host.call("guest-network-get-interfaces");
  host.close();
  const reported = interfaces.flatMap((link) =>
    link["ip-addresses"].map((ip) => `${link.name} ${link["hardware-address"]} ${ip["ip-address"]}/${ip.prefix}`),
  );
  show("5. What the hypervisor gets from guest-network-get-interfaces.", reported.join("\n"));
  show(`6. The agent's status. Config writes in both boots: ${node.agentWrites.length}.`, command("status"));
  assert.deepEqual([reported, node.agentWrites.length], [[`ens18 ${MAC} 192.0.2.10/24`], 1]);
} finally {
  await rig.close();
}
