import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { type Kernel, simulatedKernel } from "./kernel.ts";
import type { FakeNic, ForeignAddress } from "./options.ts";

// For the test VM only: it changes the network of the machine that it runs on, with busybox's `ip`.

export function realNics(): FakeNic[] {
  const names = readdirSync("/sys/class/net").filter((name) => existsSync(`/sys/class/net/${name}/device`));
  return names.map((name) => ({ name, mac: readFileSync(`/sys/class/net/${name}/address`, "utf8").trim() }));
}

export function realAddresses(): Required<ForeignAddress>[] {
  const lines = execFileSync("ip", ["-o", "address"], { encoding: "utf8" });
  return [...lines.matchAll(/^\d+: (\S+) +inet6? (\S+) .*?scope (\S+)(.*)/gm)].map(
    ([, link = "", address = "", scope = "", rest = ""]) => {
      const flags = rest.match(/tentative|dadfailed/g) ?? [];
      return { link, address, scope, flags: rest.includes("dynamic") ? flags : ["permanent", ...flags] };
    },
  );
}

/** Puts the addresses, routes and MTUs on the NICs, and reports the addresses that Linux then has. */
export function linuxKernel(): Kernel {
  const simulated = simulatedKernel();
  let added: string[] = [];
  let set = new Set<string>();
  const ip = (command: string) => spawnSync("ip", command.split(" "), { stdio: "inherit" });
  return (specs, tables) => {
    const state = simulated(specs, tables);
    const onNic = ({ link }: { link: string }) => tables.nics.some(({ name }) => name === link);
    const links = state.links
      .filter(({ name }) => onNic({ link: name }))
      .map(({ name, mtu, up }) => `link set ${name} mtu ${mtu} ${up ? "up" : "down"}`);
    const routes = state.routes.filter((route) => onNic(route) && "layer" in route && route.table === "main");
    const wanted = [
      ...[...specs.addresses.values()].filter(onNic).map(({ link, address }) => `address add ${address} dev ${link}`),
      ...routes.map(
        ({ link, to, via, metric }) => `route add ${to}${via ? ` via ${via}` : ""} dev ${link} metric ${metric}`,
      ),
    ];
    for (const command of added.toReversed()) if (!wanted.includes(command)) ip(command.replace(" add ", " del "));
    for (const command of [...links, ...wanted]) if (!set.has(command) && !added.includes(command)) ip(command);
    added = wanted;
    set = new Set(links);
    // Bonds, bridges and VLANs stay simulated.
    return {
      ...state,
      addresses: [...state.addresses.filter((item) => !onNic(item)), ...realAddresses().filter(onNic)],
    };
  };
}
