import { type Field, fail, isEmpty, lastEntriesOf, textOf } from "../../document/field.ts";
import { peek, peekLast, readSection } from "../../document/section.ts";
import { failValue } from "../../document/values.ts";
import type { NetworkDraft } from "../../network/network.ts";
import type { Dialect } from "../dialect.ts";
import { readV1 } from "../network-v1/index.ts";
import { readV2 } from "../network-v2/index.ts";
import { V2 } from "../network-v2/keys.ts";
import { readOpenStack } from "../openstack/index.ts";
import { WRAPPER } from "./keys.ts";

export const networkConfigDialect: Dialect = {
  content: "metadata",
  recognises: ({ has, hasLike }) =>
    has(...NETWORK_KEYS) ||
    ((has("version", "services") || hasLike(...V2_SECTIONS)) &&
      !has("network", "uuid", "instance-id", "local-hostname", "hostname", "network-interfaces", "network_config")),
  read(draft, { root }) {
    if (draft.hasNetworkFile || isEmpty(root.value)) return;
    draft.hasNetworkFile = true;
    readNetworkConfig(root, draft.network);
  },
};

/** Reads a network document in whichever dialect it is. The file's name is no guide: KubeVirt stores any under any. */
export function readNetworkConfig(root: Field, network: NetworkDraft): void {
  if (isDisabled(root) || lastEntriesOf(root).length === 0) return;
  if (peek(root, "network")) {
    const inner = readSection(root, WRAPPER).network;
    const stray = NETWORK_KEYS.map((key) => peek(root, key)).find(Boolean);
    if (stray) fail(stray, "stands beside network, and must be indented under it");
    if (inner) readNetworkConfig(inner, network);
    return;
  }
  const config = peek(root, "config");
  if (config && isDisabled(config)) return;
  if (peek(root, "links") ?? peek(root, "networks") ?? peek(root, "services")) {
    readOpenStack(root, network);
    return;
  }
  const [first] = lastEntriesOf(root);
  if (first && !config && !V2_KEYS.some((key) => peekLast(root, key))) {
    // Names the key that was meant, if this is a misspelling of one.
    readSection(root, V2);
    fail(first, "this is not a network config: expected network, version, ethernets, config or links");
  }
  const version = versionOf(root) ?? (config ? 1 : 2);
  const foreign = (version === 1 ? V2_SECTIONS.map((key) => peek(root, key)) : [config]).find(
    (field) => field && !isEmpty(field.value),
  );
  if (foreign) fail(foreign, `belongs to version ${3 - version}, but the version is ${version}`);
  (version === 1 ? readV1 : readV2)(root, network);
}

const V2_KEYS = [...V2.read, ...(V2.quiet ?? [])];
const V2_SECTIONS = ["ethernets", "bonds", "bridges", "vlans", "vrfs"];

/** The keys by which a network document is known. */
export const NETWORK_KEYS = [...V2_SECTIONS, "config", "links", "networks"];

export function isDisabled({ value }: Field): boolean {
  return typeof value === "string" && value.trim().toLowerCase() === "disabled";
}

function versionOf(root: Field): 1 | 2 | undefined {
  const field = peek(root, "version");
  if (field === undefined || isEmpty(field.value)) return undefined;
  const version = Number(textOf(field));
  return version === 1 || version === 2 ? version : failValue(field, "version 1 or 2 of cloud-init's network config");
}
