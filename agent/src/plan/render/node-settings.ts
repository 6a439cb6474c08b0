import { type Family, familyOf, hostCidr, type Ip } from "../../model/address.ts";
import type { Settings } from "../../model/settings.ts";
import { listAt, MAIN, textAt, valueAt } from "../config/config-values.ts";
import type { Draft, Path } from "../ledger/edits.ts";

// From Talos 1.14 a KubeNodeConfig may hold the node's labels and IP, and v1alpha1 then must not. We never add that
// document ourselves: it would also replace the taints and labels that a control plane gets without one.

const NODE = "KubeNodeConfig";
const ETCD: Path = [MAIN, "cluster", "etcd"];

function labelsPath(draft: Draft): Path {
  return draft.get([NODE]) === undefined ? [MAIN, "machine", "nodeLabels"] : [NODE, "labels"];
}

function nodeIpPath(draft: Draft): Path {
  return draft.get([NODE]) === undefined ? [MAIN, "machine", "kubelet", "nodeIP"] : [NODE, "nodeIP"];
}

export function hasLabel(draft: Draft, key: string): boolean {
  return valueAt(draft.get(labelsPath(draft)), key) !== undefined;
}

export function addVipLabel(draft: Draft, { key, value }: NonNullable<Settings["vipLabel"]>): void {
  if (!hasLabel(draft, key)) draft.set(labelsPath(draft), { [key]: value });
}

/** The address families of the cluster's services, the main one first. */
export function clusterFamilies(draft: Draft): Family[] {
  const services = [
    ...listAt(draft.get(["KubeNetworkConfig"]), "serviceSubnets"),
    ...listAt(draft.get([MAIN]), "cluster", "network", "serviceSubnets"),
  ];
  return services.length > 0 ? [...new Set(services.map((subnet) => familyOf(String(subnet))))] : [4];
}

/** The subnets that a config keeps the kubelet and etcd in. */
export function configuredPins(draft: Draft): string[] {
  return [...listAt(draft.get(nodeIpPath(draft)), "validSubnets"), ...listAt(draft.get(ETCD), "advertisedSubnets")].map(
    String,
  );
}

/** Keeps the kubelet on `pins`, and etcd on the first of them. */
export function addPins(draft: Draft, pins: readonly Ip[], warnings: string[]): void {
  if (pins.length === 0) return;
  const subnets = pins.map(hostCidr);
  const kubelet = nodeIpPath(draft);
  if (kubelet[0] === MAIN && draft.get(["KubeletConfig"]) !== undefined) {
    warnings.push("the kubelet's node IP is not pinned: beside a KubeletConfig, that needs a KubeNodeConfig");
  } else if (listAt(draft.get(kubelet), "validSubnets").length === 0) {
    draft.set(kubelet, { validSubnets: subnets });
  }
  const isControlPlane = ["controlplane", "init"].includes(textAt(draft.get([MAIN]), "machine", "type"));
  const theirs = listAt(draft.get(ETCD), "advertisedSubnets").length > 0 || textAt(draft.get(ETCD), "subnet") !== "";
  if (isControlPlane && !theirs) draft.set(ETCD, { advertisedSubnets: subnets.slice(0, 1) });
}
