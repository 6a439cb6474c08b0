import type { Cidr, Ip, Mac } from "./address.ts";

/** One thing that the agent puts into the kernel while Talos's own specs lack it. */
export type KernelItem = {
  /** The kernel's name of the NIC or VLAN. */
  readonly link: string;
  /** That link, or the one that the VLAN sits on, as Talos reported it. Nothing is touched unless the kernel agrees. */
  readonly base: { readonly name: string; readonly mac: Mac };
  /** The VLAN's id, if `link` is not `base` itself. */
  readonly vlanId?: number;
} & (
  | { readonly kind: "vlan"; readonly vlanId: number }
  | { readonly kind: "mtu"; readonly mtu: number }
  | { readonly kind: "address"; readonly address: Cidr }
  | {
      readonly kind: "route";
      readonly to: Cidr;
      readonly via?: Ip;
      readonly from?: Ip;
      readonly metric: number;
      readonly mtu?: number;
    }
);

/** The kernel's network, by netlink. Failures reject with an AgentError. */
export interface KernelNetwork {
  /** Sets the link up and adds the item, in the form that Talos adopts. Resolves to false if it was there already. */
  add(item: KernelItem): Promise<boolean>;
  /** An item that is gone already is no error. An MTU stays, as it does when Talos stops asking for one. */
  remove(item: KernelItem): Promise<void>;
}
