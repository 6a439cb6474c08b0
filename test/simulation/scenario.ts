import { readFileSync } from "node:fs";
import { join } from "node:path";
import { baseConfig, settingsDocument } from "../fakes/machined/configs.ts";
import type { FakeNic } from "../fakes/machined/options.ts";
import { caseFiles } from "../rigs/drives.ts";
import type { Random } from "./random.ts";

const VERSIONS = ["v1.10.9", "v1.11.1", "v1.12.6", "v1.13.9", "v1.14.0-rc.1"];
const CASES = [
  "capv-ipam-static",
  "capv-two-dhcp-metrics",
  "capmox-wrapper",
  "capmox-dual-stack-flow-routes",
  "capmox-patched-two-nics",
  "nocloud-v2-bond-vlan",
  "pve-slash32-off-subnet-gateways",
];
const SETTINGS = ["VIP_LABEL=example.com/vip", "PIN_NODE_IP=true", "FOLLOW=live", "MODE=report-only"];

/** What stays the same through one run. */
export interface Scenario {
  name: string;
  version: string;
  platform: string;
  /** Where the first config comes from: STATE, the platform, the user in maintenance mode, or `#cloud-config`. */
  start: "state" | "platform" | "user" | "recovered";
  setting: string | undefined;
  nics: FakeNic[];
  /** Guestinfo keys if `metadata` is among them, else the files of a disc. */
  files: Record<string, Buffer>;
  /** The addresses of the case's expected.json. */
  addresses: string[];
  /** The VIP that Talos may hold, and the one that kube-vip may. */
  vips: [talos: string, kubeVip: string];
  /** The user's own file, with the marks of some changes. */
  userConfig(changes: readonly number[], withVip?: boolean): string;
}

export function drawScenario(random: Random): Scenario {
  const [version, name] = [random.pick(VERSIONS), random.pick(CASES)];
  const json = (file: string) =>
    JSON.parse(readFileSync(join(import.meta.dirname, "../fixtures/cases", name, file), "utf8"));
  const nics: FakeNic[] = json("links.json").map((nic: FakeNic, index: number) => {
    const lease = { address: `100.64.${index}.50/24`, gateway: `100.64.${index}.1` };
    return { ...nic, lease: name.includes("dhcp") || random.chance(50) ? lease : undefined };
  });
  const mayRecover = !name.startsWith("capv") && !version.startsWith("v1.14");
  const start = random.pick(["state", "platform", "platform", "user", mayRecover ? "recovered" : "user"] as const);
  // Only the v1alpha1 document survives in `#cloud-config`.
  const setting = start !== "recovered" && random.chance(40) ? random.pick(SETTINGS) : undefined;
  const vips: Scenario["vips"] = random.chance(70)
    ? ["192.0.2.10", "192.0.2.11"]
    : ["2001:db8:7::10", "2001:db8:7::11"];
  const entry = `{interface: ${nics[0]?.name}, dhcp: ${random.chance(50)}`;
  const userConfig = (changes: readonly number[], withVip = true) => {
    const network = name.includes("bond")
      ? ""
      : `interfaces:\n    - ${entry}${withVip ? `, vip: {ip: "${vips[0]}"}` : ""}}`;
    const documents = setting ? [settingsDocument(`GUEST_AGENT_${setting}`)] : [];
    const text = baseConfig({ version, network, documents }).replace("    install:", "    sysctls:\n    install:");
    return changes.reduce(withChange, text);
  };

  const files = caseFiles(name);
  if (start === "recovered") {
    files["user-data"] = Buffer.from(`#cloud-config\npackages: []\n${userConfig([0]).split("---\n")[0]}`);
  }
  const links: { addresses: string[] }[] = Object.values(json("expected.json").links);
  const addresses = links.flatMap((link) => link.addresses);
  const platform = random.chance(25) ? "metal" : files.metadata ? "vmware" : "nocloud";
  return { name, version, platform, start, setting, nics, files, addresses, vips, userConfig };
}

/** Each change of the user's leaves a key and a comment, by which it can be followed. */
export function withChange(text: string, change: number): string {
  const [, indent = " ".repeat(8)] = /^( +)"?change\./m.exec(text) ?? [];
  return text.replace(/^ +sysctls:\n/m, `$&${indent}change.${change}: "1" # note.${change}\n`);
}

export function marksOf(text: string | undefined): string[] {
  return [...(text?.match(/\b(?:change|note)\.\d+|(?<= )vip:/g) ?? [])].sort();
}
