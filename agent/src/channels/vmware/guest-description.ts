import type { Disk, NicInfo, OsInfo, ToolsState } from "node-vmtools-rpc";
import { NIC_INFO_LIMITS } from "node-vmtools-rpc";
import { type Family, type Ip, ipOf, prefixOf } from "../../model/address.ts";
import type { Filesystem } from "../../model/ports.ts";
import type { GuestReport } from "../../model/report.ts";

// Converts the report to the structures of VMware's protocol.

export const PRODUCT = "talos-guest-agent";

export function toNicInfo(report: GuestReport): NicInfo {
  // Where some NICs must be left out, those without an address go first.
  const nics =
    report.nics.length <= NIC_INFO_LIMITS.nics
      ? report.nics
      : report.nics.toSorted((a, b) => Number(a.addresses.length === 0) - Number(b.addresses.length === 0));
  const positions = new Map(nics.slice(0, NIC_INFO_LIMITS.nics).map(({ name }, index) => [name, index]));
  return {
    nics: nics.map(({ mac, addresses }) => ({
      mac,
      addresses: addresses.map(({ ip, prefix }) => ({ address: ip, prefix })),
    })),
    routes: report.routes
      .filter(({ nic }) => positions.has(nic))
      .slice(0, NIC_INFO_LIMITS.routes)
      .map(({ to, via, nic, metric }) => ({
        destination: ipOf(to),
        prefix: prefixOf(to),
        nextHop: via,
        nicIndex: positions.get(nic) ?? 0,
        metric,
      })),
    dns: {
      hostName: report.hostname ?? "",
      domainName: report.domain ?? "",
      servers: report.nameservers,
      search: report.searchDomains,
    },
  };
}

/** Never a VIP, even where REPORT_VIP lists one. */
export function primaryIp(report: GuestReport, family?: Family): Ip | undefined {
  return report.addresses.find((entry) => entry.origin !== "vip" && (family ?? entry.family) === entry.family)?.ip;
}

export function describeOs(talosVersion: string | undefined, kernel: string, arch: string): OsInfo {
  const prettyName = talosVersion ? `Talos (${talosVersion})` : "Talos";
  return {
    // Hosts know no name for Talos. Every supported release has a 6.x kernel.
    shortName: arch === "arm64" ? "arm-other6xlinux-64" : "other6xlinux-64",
    fullName: `Linux ${kernel} ${prettyName}`,
    details: {
      architecture: arch === "arm64" ? "Arm" : "X86",
      bitness: "64",
      distroName: "Talos",
      distroVersion: talosVersion?.replace(/^v/, "") ?? "",
      familyName: "Linux",
      kernelVersion: kernel,
      prettyName,
    },
  };
}

export function toToolsState(report: GuestReport | undefined, os: OsInfo, version: string): ToolsState {
  return {
    product: PRODUCT,
    version,
    hostName: report?.hostname ?? "",
    osFullName: os.fullName,
    osShortName: os.shortName,
  };
}

export function toDisk({ path, availableBytes, sizeBytes, type }: Filesystem): Disk {
  return { path, freeBytes: availableBytes, sizeBytes, type };
}
