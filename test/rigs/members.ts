import { baseConfig, settingsDocument } from "../fakes/machined/configs.ts";
import { DEFAULT_MAC } from "../fakes/machined/options.ts";
import { loopsOnNode } from "./loops.ts";

// Nodes and metadata for the tests that take a member through an exact order of events, in virtual time.

export const GENERATED = "talos-k3x-9fq";
export const IP = "192.0.2.21";
export const OTHER_MAC = "00:50:56:aa:00:09";
export const STATIC = `eth0: {match: {macaddress: "${DEFAULT_MAC}"}, addresses: [${IP}/24], gateway4: 192.0.2.1}`;
export const disc = (ethernets = STATIC, name = "local-hostname: node-1") => ({
  "meta-data": `instance-id: one\n${name}`,
  "network-config": `version: 2\nethernets: {${ethernets}}`,
});
export const diskOf = (node) => ({ stateConfig: node.stateConfig, meta: Object.fromEntries(node.meta) });
export const identityOf = (node) => [node.nodeName, node.nodeIp];
export const inMode = (mode) => [settingsDocument(`GUEST_AGENT_MODE=${mode}`)];
export const SECOND_LEASE = [
  { name: "eth0", mac: DEFAULT_MAC },
  { name: "eth1", mac: OTHER_MAC, lease: { address: "10.9.0.7/24", hostname: "leased-7" } },
];
export const WITH_DHCP = `${STATIC}, eth1: {match: {macaddress: "${OTHER_MAC}"}, dhcp4: true}`;
export const RENUMBERED = disc(STATIC.replace(IP, "192.0.2.22"));
export const LEASED = disc(`eth0: {match: {macaddress: "${DEFAULT_MAC}"}, dhcp4: true}`, "");

export async function joined(t, options = {}, files = disc()) {
  const rig = loopsOnNode(t, { config: baseConfig(), ...options }, files);
  await rig.settle();
  rig.node.finishBoot();
  await rig.settle();
  return rig;
}

/** Every name and node IP that the kubelet has from now on. */
export function watchIdentity(node) {
  const seen = new Set([identityOf(node).join(" ")]);
  node.on("network", () => seen.add(identityOf(node).join(" ")));
  return () => [...seen];
}
