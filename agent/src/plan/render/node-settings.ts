import { familyOf, hostCidr, type Ip } from "../../model/address.ts";
import type { Settings } from "../../model/settings.ts";
import { listAt, MAIN, textAt, valueAt } from "../config/config-values.ts";
import type { Draft, Path } from "../ledger/edits.ts";

// From Talos 1.14 a KubeNodeConfig may hold the node's labels and IP, and v1alpha1 then must not.

const NODE = "KubeNodeConfig";

export function labelsPath(draft: Draft): Path {
  return draft.get([NODE]) === undefined ? [MAIN, "machine", "nodeLabels"] : [NODE, "labels"];
}

export function planVipLabel(draft: Draft, { key, value }: NonNullable<Settings["vipLabel"]>): void {
  const path = labelsPath(draft);
  if (valueAt(draft.get(path), key) === undefined) draft.set(path, { [key]: value });
}

/** Keeps the kubelet and etcd on the first of `addresses` in each of the cluster's families. */
export function planNodeIp(draft: Draft, addresses: readonly Ip[]): void {
  const services = [
    ...listAt(draft.get(["KubeNetworkConfig"]), "serviceSubnets"),
    ...listAt(draft.get([MAIN]), "cluster", "network", "serviceSubnets"),
  ];
  const families = new Set(services.length > 0 ? services.map((subnet) => familyOf(String(subnet))) : [4]);
  const pinned = [...families].flatMap((family) => addresses.find((ip) => familyOf(ip) === family) ?? []).map(hostCidr);
  // With one family pinned and the other not, the kubelet would lose the other.
  if (pinned.length < families.size) return;

  const kubelet: Path = draft.get([NODE]) === undefined ? [MAIN, "machine", "kubelet", "nodeIP"] : [NODE, "nodeIP"];
  if (listAt(draft.get(kubelet), "validSubnets").length === 0) draft.set(kubelet, { validSubnets: pinned });

  const etcd: Path = [MAIN, "cluster", "etcd"];
  const isControlPlane = ["controlplane", "init"].includes(textAt(draft.get([MAIN]), "machine", "type"));
  const theirs = listAt(draft.get(etcd), "advertisedSubnets").length > 0 || textAt(draft.get(etcd), "subnet") !== "";
  if (isControlPlane && !theirs) draft.set(etcd, { advertisedSubnets: pinned.slice(0, 1) });
}
