import { LIMITS } from "../../model/limits.ts";
import { type Field, fail, readDocument, textOf, warn } from "../document/field.ts";
import { peek, readSection } from "../document/section.ts";
import type { Branch } from "../document/tree.ts";
import { OVF } from "../keys.ts";
import { openEmbedded, type Reading, type TextFile } from "../reading.ts";
import { readGuestinfo, readIdentity } from "./meta-data.ts";
import { readNetworkConfig } from "./network-config.ts";

const ENTITIES = new Map([
  ["lt", "<"],
  ["gt", ">"],
  ["amp", "&"],
  ["quot", '"'],
  ["apos", "'"],
]);

/** Reads the vApp properties of an OVF environment: cloud-init's own, and those named like guestinfo keys. */
export function readOvf(reading: Reading, file: TextFile): void {
  const given = readSection(propertiesOf(file), OVF);
  readIdentity(reading, given);
  let hasNetwork = false;
  if (given.metadata) {
    const { text, input } = openEmbedded(reading, given.metadata, given["metadata.encoding"]);
    const root = readDocument(text, input);
    readGuestinfo(reading, root);
    hasNetwork = peek(root, "network") !== undefined;
  }
  const config = given["network-config"];
  if (config && hasNetwork) {
    warn(config, "has no effect beside the network in the metadata property");
  } else if (config) {
    const { text, input } = openEmbedded(reading, config, undefined);
    readNetworkConfig(readDocument(text, input), reading.network);
  }
  const userData = given["user-data"] ?? given.userdata;
  if (userData) {
    const encoding = userData === given.userdata ? given["userdata.encoding"] : undefined;
    const value = new TextEncoder().encode(textOf(userData));
    const decoded = reading.decodeValue(value, encoding && textOf(encoding), file.input.source, LIMITS.userDataBytes);
    if (decoded.ok) reading.userData = decoded.value;
  }
}

/** The document is machine-written and flat, so a scan of its tags does. It expands no entity of the document's own. */
function propertiesOf({ text, input }: TextFile): Field {
  const properties = new Map<string, Branch>();
  const open: string[] = [];
  const tag =
    /<!--.*?-->|<\?.*?\?>|<(\/?)(?:[\w.-]+:)?([\w.-]+)((?:\s+[\w.:-]+\s*=\s*(?:"[^"]*"|'[^']*')){0,64})\s*(\/?)>/sy;
  let line = 1;
  let newline = text.indexOf("\n");
  let tags = 0;
  let sawEnvironment = false;
  for (let at = text.indexOf("<"); at >= 0; at = text.indexOf("<", tag.lastIndex)) {
    for (; newline >= 0 && newline < at; newline = text.indexOf("\n", newline + 1)) line++;
    const here = { value: "", line, input };
    tag.lastIndex = at;
    const [, closing, name, attributes = "", empty] =
      tag.exec(text) ?? fail(here, "not valid XML: a tag is malformed or cut short");
    if (++tags > LIMITS.yamlNodes) fail(here, "it is past the limit of 100,000 nodes");
    if (name === undefined) continue;
    if (closing) {
      if (open.pop() !== name) fail(here, "not valid XML: a closing tag does not match");
      continue;
    }
    sawEnvironment ||= open.length === 0 && name === "Environment";
    // The sections inside an Entity describe the other VMs of a vApp.
    if (name === "Property" && open.join("/") === "Environment/PropertySection")
      addProperty(properties, attributes, here);
    if (!empty && open.push(name) > LIMITS.nestingLevels)
      fail(here, `it is past the limit of ${LIMITS.nestingLevels} levels of nesting`);
  }
  const root = { value: properties, line: 1, input };
  if (open.length > 0) fail({ ...root, line }, "not valid XML: the document is cut short");
  if (!sawEnvironment && text.trim() !== "")
    fail(root, "this is not an OVF environment: it has no Environment element");
  return root;
}

function addProperty(properties: Map<string, Branch>, attributes: string, here: Field): void {
  const found = new Map<string, string>();
  for (const [, name = "", quoted = ""] of attributes.matchAll(/\s+([\w.:-]+)\s*=\s*("[^"]*"|'[^']*')/gy)) {
    found.set(name.slice(name.indexOf(":") + 1), unescapeXml(quoted.slice(1, -1)));
  }
  const key = (found.get("key") ?? fail(here, "a Property has no key")).replace(/^guestinfo\./i, "");
  const value = found.get("value") ?? "";
  // A template declares all its properties, and most stay empty.
  if (value.trim() === "") return;
  const earlier = properties.get(key);
  if (earlier && earlier.value !== value)
    fail({ ...here, key }, `this property is a duplicate of line ${earlier.line}, with another value`);
  properties.set(key, { value, line: here.line });
}

function unescapeXml(text: string): string {
  return text.replace(
    /&(?:#x([\da-f]{1,4})|#(\d{1,4})|(\w{2,4}));/gi,
    (whole, hex?: string, decimal?: string, name?: string) =>
      name ? (ENTITIES.get(name) ?? whole) : String.fromCharCode(hex ? Number.parseInt(hex, 16) : Number(decimal)),
  );
}
