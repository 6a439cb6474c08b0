import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { OUT } from "../../build/project.ts";
import { succeed } from "../rigs/scratch.ts";
import type { Network } from "./machine.ts";
import { BOOT_MS, eventually, startServer } from "./programs.ts";

// The test's networks, inside the life's own namespace. Nothing there has a route out.

/** The test's own address on the network `front`, and the nodes' gateway. */
export const HOST = "192.0.2.1";
export const HOST6 = "2001:db8::1";
/** The name that the DHCP server offers with every lease. */
export const LEASE_NAME = "from-dhcp";

let ports = 0;

function ip(...commands: string[]): void {
  succeed(["ip", "-batch", "-"], { input: `${commands.join("\n")}\n` });
}

export function makeNetworks(): void {
  ip(
    "link set lo up",
    // Without a MAC of its own, a bridge takes a new one when a port comes or goes.
    "link add name front address 02:00:00:00:00:01 up type bridge",
    "link add name storage address 02:00:00:00:00:02 up type bridge",
    `address add ${HOST}/24 dev front`,
    `address add ${HOST6}/64 dev front nodad`,
    "address add 198.51.100.1/24 dev storage",
  );
}

/** Returns the name of a new tap device, on that network or on none. */
export function addPort(network: Network | undefined): string {
  const name = `tap${ports++}`;
  ip(`tuntap add ${name} mode tap`, `link set ${name} up ${network ? `master ${network}` : ""}`);
  return name;
}

/** ISC's server, which gives a NIC another address when its client identifier comes or goes. */
export async function startDhcpServer(folder: string, range = "192.0.2.100 192.0.2.199") {
  const options = `option routers ${HOST}; option host-name "${LEASE_NAME}"; default-lease-time 7200;`;
  const subnet = `subnet 192.0.2.0 netmask 255.255.255.0 { range ${range}; ${options} }`;
  writeFileSync(join(folder, "dhcpd.conf"), `authoritative; ping-check false;\n${subnet}\n`);
  writeFileSync(join(folder, "dhcpd.leases"), "");
  const flags = "-4 -d --no-pid -cf dhcpd.conf -lf dhcpd.leases front".split(" ");
  await startServer(folder, [join(OUT, "peers/dhcpd/usr/sbin/dhcpd"), ...flags], /Server starting service/);

  /** The addresses that it has handed out, the first one first. */
  function leases(): string[] {
    const answers = readFileSync(join(folder, "dhcpd.log"), "utf8").matchAll(/^DHCPACK on (\S+)/gm);
    return [...new Set([...answers].map(([, address = ""]) => address))];
  }

  const untilLeased = () => eventually(() => leases().at(-1) ?? assert.fail("no lease was taken"), BOOT_MS);
  return { leases, untilLeased };
}
