import {
  type Disk,
  getGuestinfo,
  MAX_SEND_BYTES,
  type NicInfo,
  type OsInfo,
  type Requester,
  reportDisks,
  reportHostName,
  reportNics,
  reportOs,
  reportUptime,
  setGuestinfo,
  VmtoolsError,
} from "node-vmtools-rpc";
import type { Ip } from "../../model/address.ts";
import type { GuestReport } from "../../model/report.ts";
import type { Status } from "../../model/status.ts";
import { PRODUCT, primaryIp } from "./guest-description.ts";
import type { Fact } from "./publisher.ts";

export const STATUS_KEY = `${PRODUCT}.status`;

/** The names of the facts that are sent again on a host command or a timer. */
export const FactName = { ip: "ip", uptime: "uptime", capabilities: "capabilities", loop: "loop" } as const;

/** Tells vSphere that the tools are managed by the guest, so it offers no upgrade. */
const UNMANAGED_VERSION = 2147483647;

function guestinfoFact(rpci: Requester, key: string, value: string): Fact {
  return { name: key, value, send: (signal) => setGuestinfo(rpci, key, value, signal) };
}

/** A key cannot be deleted, so a stale address is overwritten with one space, as in cloud-init. */
function localAddressFact(rpci: Requester, key: string, ip: Ip | undefined): Fact {
  if (ip !== undefined) return guestinfoFact(rpci, key, ip);
  return {
    name: key,
    value: "",
    async send(signal) {
      if ((await getGuestinfo(rpci, key, signal))?.toString().trim()) await setGuestinfo(rpci, key, " ", signal);
    },
  };
}

export function networkFacts(rpci: Requester, report: GuestReport, nics: NicInfo): Fact[] {
  return [
    { name: "nics", value: nics, send: (signal) => reportNics(rpci, nics, signal) },
    guestinfoFact(rpci, FactName.ip, primaryIp(report) ?? ""),
    localAddressFact(rpci, "local-ipv4", primaryIp(report, 4)),
    localAddressFact(rpci, "local-ipv6", primaryIp(report, 6)),
  ];
}

export function hostNameFact(rpci: Requester, name: string): Fact {
  return { name: "hostname", value: name, send: (signal) => reportHostName(rpci, name, signal) };
}

export function osFact(rpci: Requester, os: OsInfo): Fact {
  return { name: "os", value: os, send: (signal) => reportOs(rpci, os, signal) };
}

export function disksFact(rpci: Requester, disks: readonly Disk[]): Fact {
  return { name: "disks", value: disks, send: (signal) => reportDisks(rpci, disks, signal) };
}

/** The facts about the agent itself, which can be sent before Talos answers. */
export function toolsFacts(rpci: Requester, version: string, uptimeSeconds: () => number): Fact[] {
  const constant = (name: string, send: Fact["send"]): Fact => ({ name, value: true, send });
  return [
    // A host that does not know this request or the capabilities below just does without them.
    constant(FactName.loop, async (signal) => {
      await rpci.request("vmx.capability.unified_loop toolbox", signal);
    }),
    constant(FactName.capabilities, async (signal) => {
      // The first two end in a space and have no NUL.
      await rpci.request(Buffer.from("tools.capability.statechange "), signal);
      await rpci.request(Buffer.from("tools.capability.softpowerop_retry "), signal);
      // The host sends a customization package by HGFS.
      await rpci.request("tools.capability.hgfs_server toolbox 1", signal);
      const { ok } = await rpci.request(`tools.set.version ${UNMANAGED_VERSION}`, signal);
      if (!ok) throw new VmtoolsError("refused", "the host refused the tools version");
    }),
    constant(FactName.uptime, (signal) => reportUptime(rpci, uptimeSeconds(), signal)),
    guestinfoFact(rpci, "vmtools.description", `${PRODUCT} ${version}`),
    guestinfoFact(rpci, "vmtools.versionString", version),
  ];
}

/** Valid JSON that fits one message. Only a status that would not fit is shortened. */
export function statusJson(status: Status): string {
  let text = JSON.stringify(status);
  for (let keep = 64; Buffer.byteLength(text) > MAX_SEND_BYTES - 128 && keep >= 1; keep /= 2) {
    const clip = (_key: string, value: unknown) =>
      typeof value === "string" ? value.slice(0, 1000) : Array.isArray(value) ? value.slice(0, keep) : value;
    text = JSON.stringify({ ...status, truncated: true }, clip);
  }
  return text;
}

export function statusFact(rpci: Requester, status: Status): Fact {
  return {
    name: STATUS_KEY,
    value: status,
    send: (signal) => setGuestinfo(rpci, STATUS_KEY, statusJson(status), signal),
  };
}
