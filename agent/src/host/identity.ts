import { readAttribute } from "./kernel-files.ts";

const HYPERVISORS = /QEMU|KVM|VMware|KubeVirt|Harvester|Proxmox|OpenStack|Virtual ?Machine|VirtualBox|Xen|Bochs/i;

/** What the firmware says about this machine. */
export function readIdentity(root: string): { readonly uuid?: string; readonly isVm: boolean } {
  const dmi = (name: string) => readAttribute(root, "sys/class/dmi/id", name) ?? "";
  const uuid = dmi("product_uuid").toLowerCase();
  // Firmware with no UUID to give fills the field with zeros or ones.
  const isUnique = /^[\da-f-]{36}$/.test(uuid) && !/^(?:[0-]+|[f-]+)$/.test(uuid);
  return { uuid: isUnique ? uuid : undefined, isVm: HYPERVISORS.test(`${dmi("sys_vendor")} ${dmi("product_name")}`) };
}
