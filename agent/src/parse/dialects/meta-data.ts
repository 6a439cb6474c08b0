import { familyOf, parseIp } from "../../model/address.ts";
import { type Field, fail, readDocument, textOf, warn, wordsOf } from "../document/field.ts";
import { peek, readSection, type Section } from "../document/section.ts";
import { failValue, parseDomainName } from "../document/values.ts";
import * as keys from "../keys.ts";
import { openEmbedded, type Reading } from "../reading.ts";
import { readInterfaces } from "./interfaces.ts";
import { isDisabled, readNetworkConfig } from "./network-config.ts";

/** What the instance is called. A later call overrides an earlier one. */
export function readIdentity(reading: Reading, given: Section<"instance-id" | "local-hostname" | "hostname">): void {
  const name = given["local-hostname"] ?? given.hostname;
  if (name) reading.hostname = hostnameOf(name);
  const id = given["instance-id"];
  // The id is only ever shown, so it is made safe for that and never refused.
  if (id)
    reading.instanceId = textOf(id)
      .slice(0, 255)
      .replace(/[^ -~]/g, "?");
}

function hostnameOf(field: Field): string {
  const text = textOf(field);
  const ip = parseIp(text);
  // cloud-init's rule for platforms that put the address here.
  if (ip !== undefined && familyOf(ip) === 4) return `ip-${ip.replaceAll(".", "-")}`;
  return (
    parseDomainName(text) ??
    failValue(field, "a host name: labels of up to 63 letters, digits and dashes, with dots between")
  );
}

/** Reads `guestinfo.metadata`, which holds the network config too. */
export function readGuestinfo(reading: Reading, root: Field): void {
  const given = readSection(root, keys.GUESTINFO);
  readIdentity(reading, given);
  for (const item of wordsOf(given.redact ?? given["cleanup-guestinfo"])) {
    const key = textOf(item)
      .toLowerCase()
      .replace(/^guestinfo\./, "");
    if (key !== "userdata" && key !== "vendordata")
      warn(item, "has no effect: only userdata and vendordata can be redacted");
    else if (!reading.redact.includes(key)) reading.redact.push(key);
  }
  const { network } = given;
  if (network === undefined || isDisabled(network)) return;
  if (typeof network.value === "string") {
    const { text, input } = openEmbedded(reading, network, given["network.encoding"]);
    readNetworkConfig(readDocument(text, input), reading.network);
  } else {
    readNetworkConfig(network, reading.network);
  }
}

/** Reads NoCloud's `meta-data`. Its `network-interfaces` counts only where there is no `network-config`. */
export function readNoCloud(reading: Reading, root: Field, hasNetworkConfig: boolean): void {
  const given = readSection(root, keys.NOCLOUD);
  readIdentity(reading, given);
  const interfaces = given["network-interfaces"];
  if (interfaces === undefined) return;
  if (hasNetworkConfig) warn(interfaces, "has no effect beside network-config");
  // The text is a block that starts on the line after its key.
  else if (typeof interfaces.value === "string")
    readInterfaces(interfaces.value, root.input, reading.network, interfaces.line + 1);
  else fail(interfaces, "expected text in the format of Debian's /etc/network/interfaces");
}

/** Reads OpenStack's `meta_data.json`, and returns the field that names its interfaces file, if it has one. */
export function readOpenStackMeta(reading: Reading, root: Field): Field | undefined {
  const given = readSection(root, keys.OPENSTACK_META);
  readIdentity(reading, { ...given, "instance-id": given.uuid ?? given["instance-id"] });
  return given.network_config && peek(given.network_config, "content_path");
}
