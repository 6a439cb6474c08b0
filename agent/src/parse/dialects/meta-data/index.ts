import { familyOf, parseIp } from "../../../model/address.ts";
import { quote } from "../../../model/quote.ts";
import { type Field, fail, textOf, warn, wordsOf } from "../../document/field.ts";
import { peek, readSection, type Section } from "../../document/section.ts";
import { domainNameOf } from "../../document/values.ts";
import { type IntentDraft, openEmbedded, raiseContent } from "../../draft.ts";
import { MetadataFile } from "../../metadata-file.ts";
import type { Dialect } from "../dialect.ts";
import { readInterfaces } from "../interfaces/index.ts";
import { isDisabled, readNetworkConfig } from "../network-config/index.ts";
import * as keys from "./keys.ts";

export const guestinfoDialect: Dialect = {
  content: "metadata",
  recognises: ({ has, hasLike }) => has("instance-id", "local-hostname", "hostname") || hasLike("network"),
  read: (draft, { root }) => readGuestinfo(draft, root),
};

export const noCloudDialect: Dialect = {
  content: "metadata",
  recognises: ({ hasLike }) => hasLike("network-interfaces"),
  read: (draft, { root }) => readNoCloud(draft, root),
};

export const openStackMetaDialect: Dialect = {
  content: "metadata",
  recognises: ({ has }) => has("uuid", "network_config"),
  read: (draft, { root }) => readOpenStackMeta(draft, root),
};

/** `h=` and `i=`. They are added to volumes and fw_cfg too, but only a seed line counts as a source for their sake. */
export const overridesDialect: Dialect = {
  content: "nothing",
  recognises: () => false,
  read(draft, { root }) {
    if (draft.raw.kind === "smbios" || draft.raw.kind === "cmdline") raiseContent(draft, "name");
    readIdentity(draft, readSection(root, keys.NOCLOUD));
  },
};

/** What the instance is called. A later call overrides an earlier one. */
export function readIdentity(draft: IntentDraft, given: Section<"instance-id" | "local-hostname" | "hostname">): void {
  draft.hostname = hostnameOf(given["local-hostname"]) ?? hostnameOf(given.hostname) ?? draft.hostname;
  const id = given["instance-id"];
  // The id is only ever shown, so it is made safe for that and never refused.
  if (id)
    draft.instanceId = textOf(id)
      .slice(0, 255)
      .replace(/[^ -~]/g, "?");
}

function hostnameOf(field: Field | undefined): string | undefined {
  if (field === undefined) return undefined;
  const text = textOf(field);
  const ip = parseIp(text);
  // cloud-init's rule for platforms that put the address here.
  if (ip !== undefined && familyOf(ip) === 4) return `ip-${ip.replaceAll(".", "-")}`;
  return domainNameOf(field, "a host name");
}

/** Reads `guestinfo.metadata`, which holds the network config too. */
export function readGuestinfo(draft: IntentDraft, root: Field): void {
  const given = readSection(root, keys.GUESTINFO);
  readIdentity(draft, given);
  for (const item of wordsOf(given.redact ?? given["cleanup-guestinfo"])) {
    const key = textOf(item)
      .toLowerCase()
      .replace(/^guestinfo\./, "");
    if (key !== "userdata" && key !== "vendordata")
      warn(item, "has no effect: only userdata and vendordata can be redacted");
    else if (!draft.redact.includes(key)) draft.redact.push(key);
  }
  const { network } = given;
  if (network === undefined || isDisabled(network)) return;
  if (typeof network.value === "string") {
    readNetworkConfig(openEmbedded(draft, network, given["network.encoding"]).root, draft.network);
  } else {
    readNetworkConfig(network, draft.network);
  }
}

/** Reads NoCloud's `meta-data`. Its `network-interfaces` counts only where there is no `network-config`. */
function readNoCloud(draft: IntentDraft, root: Field): void {
  const given = readSection(root, keys.NOCLOUD);
  readIdentity(draft, given);
  const interfaces = given["network-interfaces"];
  if (interfaces === undefined) return;
  if (draft.hasNetworkFile) warn(interfaces, "has no effect beside network-config");
  // The text is a block that starts on the line after its key.
  else if (typeof interfaces.value === "string")
    readInterfaces(interfaces.value, root.input, draft.network, interfaces.line + 1);
  else fail(interfaces, "expected text in the format of Debian's /etc/network/interfaces");
}

/** Reads OpenStack's `meta_data.json`, and the interfaces file that it may point to. */
function readOpenStackMeta(draft: IntentDraft, root: Field): void {
  const given = readSection(root, keys.OPENSTACK_META);
  readIdentity(draft, { ...given, "instance-id": given.uuid ?? given["instance-id"] });
  const pointer = given.network_config && peek(given.network_config, "content_path");
  const { files, origin } = draft.raw;
  // A lone document comes without the files beside it.
  if (pointer === undefined || draft.hasNetworkFile || files.document) return;
  const name = `content/${/content\/([\w.-]+)$/.exec(textOf(pointer).slice(-64))?.[1]}` as const;
  const bytes = files[name] ?? fail(pointer, `the file ${quote(textOf(pointer))} is missing`);
  const { text, input } = new MetadataFile(bytes, `${origin}: ${name}`, draft.notes);
  draft.hasNetworkFile = true;
  readInterfaces(text, input, draft.network);
}
