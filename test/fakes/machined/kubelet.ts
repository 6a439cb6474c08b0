import ipaddr from "ipaddr.js";
import { contains, familyOf, hostCidr, ipOf } from "../../../agent/src/model/address.ts";
import type { KernelState } from "./kernel.ts";
import { type MachineConfig, ofKind } from "./machine-config.ts";
import type { NetworkSpecs } from "./network-specs.ts";

/** The subnets that a config pins the kubelet to. */
export function pinsOf(config: MachineConfig | undefined): string[] {
  const holder = ofKind(config, "KubeNodeConfig")[0]?.nodeIP ?? config?.v1alpha1?.machine?.kubelet?.nodeIP;
  return holder?.validSubnets ?? [];
}

/** As Talos chooses them: the lowest address of each family that the pins, or else the services' families, allow. */
export function nodeIpsOf(config: MachineConfig, specs: NetworkSpecs, { links, addresses }: KernelState): string[] {
  const cluster = ofKind(config, "KubeNetworkConfig")[0] ?? config.v1alpha1?.cluster?.network;
  const services: string[] = cluster?.serviceSubnets ?? ["10.96.0.0/12"];
  const vips = [...specs.operators.values()].flatMap(({ vip }) => vip ?? []);
  const excluded: string[] = [...(cluster?.podSubnets ?? ["10.244.0.0/16"]), ...services, ...vips];
  const pins = pinsOf(config);
  const allowed = pins.length > 0 ? pins : services.map((subnet) => (familyOf(subnet) === 4 ? "0.0.0.0/0" : "::/0"));
  const up = new Set(links.filter(({ up, name }) => up && name !== "siderolink").map(({ name }) => name));
  const candidates = addresses
    .filter(({ link, scope }) => scope === "global" && up.has(link))
    .map(({ address }) => ipOf(address))
    .sort((a, b) => familyOf(a) - familyOf(b) || Buffer.compare(bytesOf(a), bytesOf(b)));

  let chosen: string[] = [];
  for (const filter of [...allowed, ...excluded.map((subnet) => `!${subnet}`)]) {
    const subnet = filter.replace(/^!/, "");
    const matches = (ip: string) => contains(subnet.includes("/") ? subnet : hostCidr(subnet), ip);
    chosen = filter === subnet ? [...chosen, ...candidates.filter(matches)] : chosen.filter((ip) => !matches(ip));
  }
  return chosen.filter((ip, index) => chosen.findIndex((other) => familyOf(other) === familyOf(ip)) === index);
}

function bytesOf(ip: string): Buffer {
  return Buffer.from(ipaddr.parse(ip).toByteArray());
}
