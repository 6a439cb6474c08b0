import { readCpus, readKernel, readLoad } from "../../../host/facts.ts";
import { familyOf, ipOf, prefixOf } from "../../../model/address.ts";
import type { GuestReport, ReportedNic, ReportedRoute } from "../../../model/report.ts";
import { withDeadline } from "../../../runtime/deadline.ts";
import { Encoded, encode, type Json } from "../wire/json.ts";
import { ProtocolError } from "../wire/protocol-error.ts";
import { readInteger } from "./arguments.ts";
import { type Command, type Commands, NOTHING, type QemuContext, TALOS_WAIT_MS } from "./command.ts";

const VERSION_WAIT_MS = 1000;

/** Commands that describe the node. */
export function nodeCommands({ root, view, clock }: QemuContext, signal: AbortSignal): Commands {
  /**
   * A command that is answered from the report, and encoded once for each. While `describe` has nothing to say, it
   * waits a little and then fails: KubeVirt keeps the addresses that it has after an error, but not after an empty list.
   */
  function fromReport(
    subject: string,
    describe: (report: GuestReport) => Json | undefined,
    ms = TALOS_WAIT_MS,
  ): Command {
    let described: GuestReport | undefined;
    let reply: Encoded | undefined;
    function current(): Encoded | undefined {
      const { report } = view.current;
      if (report !== described) {
        const value = report && describe(report);
        described = report;
        reply = value === undefined ? undefined : new Encoded(encode(value));
      }
      return reply;
    }
    const message = `Talos has not reported the node's ${subject} yet`;
    const firstReply = (waiting: AbortSignal) =>
      new Promise<Json>((resolve) => {
        view.subscribe(() => {
          const value = current();
          if (value !== undefined) resolve(value);
        }, waiting);
      });
    return { run: () => current() ?? withDeadline({ clock, ms, signal, message }, firstReply) };
  }

  const system = fromReport("version", ({ talosVersion }) => describeSystem(root, talosVersion), VERSION_WAIT_MS);

  return {
    "guest-network-get-interfaces": fromReport("network interfaces", ({ nics }) =>
      nics.length > 0 ? nics.map(describeNic) : undefined,
    ),
    "guest-network-get-route": fromReport("routes", ({ routes }) => routes.map(describeRoute)),
    // KubeVirt drops the addresses if this fails, so a node without a name yet still answers.
    "guest-get-host-name": fromReport("host name", ({ hostname }) => ({ "host-name": hostname || "localhost" })),
    "guest-get-osinfo": {
      // This is CAPMOX's check that an agent is there, so it answers even without Talos, leaving out the version.
      run(given) {
        const reply = system.run(given);
        return reply instanceof Promise ? reply.catch(() => describeSystem(root, undefined)) : reply;
      },
    },
    // Talos has no time zones and no logins.
    "guest-get-timezone": { run: () => ({ zone: "UTC", offset: 0 }) },
    "guest-get-users": { run: () => [] },
    "guest-get-time": { run: () => BigInt(Date.now()) * 1_000_000n },
    "guest-set-time": {
      accepts: ["time"],
      // Talos's own time sync would fight over the clock. After an error KubeVirt would ask again for a minute.
      run(given) {
        readInteger(given, "time");
        return NOTHING;
      },
    },
    "guest-get-vcpus": {
      run() {
        const cpus = readCpus(root);
        if (cpus.length === 0) throw new ProtocolError("cannot read /sys/devices/system/cpu");
        return cpus.map(({ id, online }) => ({ online, "can-offline": false, "logical-id": id }));
      },
    },
    "guest-get-load": {
      run() {
        const [load1m, load5m, load15m] = readLoad(root);
        return { load1m, load5m, load15m };
      },
    },
  };
}

function describeNic({ name, mac, addresses }: ReportedNic): Json {
  const listed = addresses.map(({ ip, family, prefix }) => ({
    "ip-address-type": `ipv${family}`,
    "ip-address": ip,
    prefix,
  }));
  return { name, "ip-addresses": listed.length > 0 ? listed : undefined, "hardware-address": mac };
}

/** QEMU's GuestNetworkRoute has other members for each family, after the two route files of /proc/net. */
function describeRoute({ to, via, nic, metric }: ReportedRoute): Json {
  const common = { iface: nic, destination: ipOf(to), metric, version: familyOf(to) };
  const prefix = prefixOf(to);
  if (familyOf(to) === 6) return { ...common, desprefixlen: String(prefix), nexthop: via ?? "::" };
  const mask = [0, 8, 16, 24].map((before) => (0xff00 >> Math.min(8, Math.max(0, prefix - before))) & 0xff);
  return { ...common, gateway: via ?? "0.0.0.0", mask: mask.join(".") };
}

/** The values of Talos's /etc/os-release, which the container cannot see. */
function describeSystem(root: string, talosVersion: string | undefined): Json {
  const kernel = readKernel(root);
  return {
    name: "Talos",
    "kernel-release": kernel.release,
    "pretty-name": talosVersion ? `Talos (${talosVersion})` : "Talos",
    "version-id": talosVersion || undefined,
    "kernel-version": kernel.version,
    machine: kernel.machine,
    id: "talos",
  };
}
