import { baseConfig, settingsDocument } from "../fakes/machined/configs.ts";
import { type Doc, documentsOf } from "../fakes/machined/machine-config.ts";
import { encodeDocuments, patchConfig } from "../fakes/machined/patch.ts";
import type { Edition } from "./metadata.ts";

// The user's config. Each thing that they put into it has a value of its own, by which it can be found in any text.

export const MODES = ["apply", "keep-config", "report-only", "release"] as const;
export type AgentMode = (typeof MODES)[number];

export const VALUES = {
  /** In the subnet of most cases. */
  sameSubnet: "192.0.2.220/24",
  otherSubnet: "198.19.1.5/24",
  /** With a default route. */
  ownGateway: "198.19.2.5/24",
  ipv6: "2001:db8:ff::5/64",
  vlan: "198.19.77.5/24",
  mtu: "mtu: 9100",
  ignore: "ignore: true",
  bond: "interface: bond9",
  name: "hostname: named-by-hand",
  nameserver: "198.19.0.53",
  /** Typed over the agent's address, in the agent's entry. */
  retyped: "192.0.2.230/24",
};
export type Edit = Exclude<keyof typeof VALUES, "retyped"> | "vip";

/** The user's static addresses on the main link. */
export const STATICS = [VALUES.sameSubnet, VALUES.otherSubnet, VALUES.ownGateway, VALUES.ipv6];
export const USER_ADDRESSES = [...STATICS, VALUES.vlan, VALUES.retyped];
export const FIRST_BUS_PATH = "0000:00:10.0";

/** What never changes in the user's file. */
export interface Template {
  version: string;
  setting: string | undefined;
  vip: string;
  firstNic: string;
  /** Undefined if the file has no entry for the first NIC. */
  dhcp: boolean | undefined;
}

export interface UserFile {
  /** Each change leaves a key and a comment, by which it can be followed. */
  changes: number[];
  edits: Edit[];
  mode: AgentMode;
}

export function wholeConfig(template: Template, file: UserFile, main?: Edition["main"], withVip = true): string {
  const { version, vip, firstNic, dhcp } = template;
  const entry = `{interface: ${firstNic}, dhcp: ${dhcp}${withVip ? `, vip: {ip: "${vip}"}` : ""}}`;
  const network = dhcp === undefined ? "" : `interfaces:\n    - ${entry}`;
  const base = baseConfig({ version, network, documents: settingsOf(template, file.mode) });
  const text = file.changes.reduce(withChange, base.replace("    install:", "    sysctls:\n    install:"));
  if (main === undefined || file.edits.length === 0) return text;
  return patchConfig(text, ...file.edits.map((edit) => patchFor(edit, template, main)));
}

function settingsOf({ setting }: Template, mode: AgentMode): string[] {
  const lines = [setting, mode === "apply" ? undefined : `MODE=${mode}`].flatMap((line) => line ?? []);
  return lines.length > 0 ? [settingsDocument(...lines.map((line) => `GUEST_AGENT_${line}`))] : [];
}

export function withMode(text: string, template: Template, mode: AgentMode): string {
  const removal = {
    apiVersion: "v1alpha1",
    kind: "ExtensionServiceConfig",
    name: "talos-guest-agent",
    $patch: "delete",
  };
  return patchConfig(text, removal, ...settingsOf(template, mode));
}

export function withChange(text: string, change: number): string {
  const [, indent = " ".repeat(8)] = /^( +)"?change\./m.exec(text) ?? [];
  return text.replace(/^ +sysctls:\n/m, `$&${indent}change.${change}: "1" # note.${change}\n`);
}

/** The fields that an edit gives the entry of the main link, or of the link under it if that is a VLAN. */
function fieldsFor(edit: Edit, { vip }: Template, { vlanId }: Edition["main"]): Doc | undefined {
  const onMain = (fields: Doc): Doc => (vlanId ? { vlans: [{ vlanId, ...fields }] } : fields);
  if (edit === "mtu") return { mtu: 9100 };
  if (edit === "vlan") return { vlans: [{ vlanId: 77, addresses: [VALUES.vlan] }] };
  if (edit === "vip") return onMain({ vip: { ip: vip } });
  const routes = [{ network: "0.0.0.0/0", gateway: "198.19.2.1" }];
  if (edit === "ownGateway") return onMain({ addresses: [VALUES.ownGateway], routes });
  return STATICS.includes(VALUES[edit]) ? onMain({ addresses: [VALUES[edit]] }) : undefined;
}

export function patchFor(edit: Edit, template: Template, main: Edition["main"]): Doc {
  const network = (fields: Doc): Doc => ({ machine: { network: fields } });
  const hasDocuments = Number(template.version.split(".")[1]) >= 12;
  const [apiVersion, hostname, address] = ["v1alpha1", "named-by-hand", VALUES.nameserver];
  switch (edit) {
    case "name":
      return hasDocuments ? { apiVersion, kind: "HostnameConfig", auto: "off", hostname } : network({ hostname });
    case "nameserver":
      if (!hasDocuments) return network({ nameservers: [address] });
      return { apiVersion, kind: "ResolverConfig", nameservers: [{ address }] };
    case "ignore":
      return network({ interfaces: [{ deviceSelector: { busPath: FIRST_BUS_PATH }, ignore: true }] });
    case "bond": {
      const bond = { mode: "active-backup", deviceSelectors: [{ busPath: FIRST_BUS_PATH }] };
      return network({ interfaces: [{ interface: "bond9", bond }] });
    }
    default:
      return network({ interfaces: [{ interface: main.parent ?? main.name, ...fieldsFor(edit, template, main) }] });
  }
}

/** As with an editor: the edit goes into the agent's own entry. Undefined if there is none, or it does not fit there. */
export function intoAgentsEntry(
  text: string,
  edit: Edit,
  template: Template,
  main: Edition["main"],
): string | undefined {
  const documents = documentsOf(text);
  const entries: Doc[] = documents[0]?.machine?.network?.interfaces ?? [];
  const index = entries.findIndex(({ deviceSelector }) => deviceSelector?.permanentAddr?.endsWith("aa:00:01"));
  const fields = fieldsFor(edit, template, main);
  if (index < 0 || !fields || (main.parent ?? main.name) !== template.firstNic) return undefined;
  for (const [key, value] of Object.entries(fields)) {
    const entry = entries[index] as Doc;
    entry[key] = Array.isArray(value) ? [...(entry[key] ?? []), ...value] : value;
  }
  return encodeDocuments(documents);
}

/** As with an editor: takes the user's addresses, routes, VLAN, MTU and claims on the NIC out, wherever they stand. */
export function withoutLinkEdits(text: string): string {
  const isUsers = (key: string, value: Doc | string | number): boolean =>
    typeof value === "object"
      ? value?.vlanId === 77 || value?.gateway === "198.19.2.1" || value?.ignore || value?.interface === "bond9"
      : STATICS.includes(String(value)) || (key === "mtu" && value === 9100);
  const prune = (key: string, value: Doc) => {
    if (Array.isArray(value)) return value.filter((item) => !isUsers(key, item));
    return isUsers(key, value) ? undefined : value;
  };
  return encodeDocuments(JSON.parse(JSON.stringify(documentsOf(text), prune)));
}

/** The config but for the ledger, which names values that are not in force. */
export function withoutLedger(text: string | undefined): string {
  return text?.replace(/^.*LEDGER=.*$/m, "") ?? "";
}

export function modeOf(text: string | undefined): AgentMode {
  return (/GUEST_AGENT_MODE=([\w-]+)/.exec(text ?? "")?.[1] as AgentMode | undefined) ?? "apply";
}

/** Which of VALUES a config has. */
export function valuesOf(text: string | undefined): string[] {
  const own = withoutLedger(text).replaceAll('"', "");
  return Object.values(VALUES).filter((value) => own.includes(value));
}

/** All that the user has put into a config. */
export function marksOf(text: string | undefined): string[] {
  const marks = withoutLedger(text).match(/\b(?:change|note)\.\d+|(?<= )vip:|MODE=[\w-]+/g) ?? [];
  return [...marks, ...valuesOf(text)].sort();
}
