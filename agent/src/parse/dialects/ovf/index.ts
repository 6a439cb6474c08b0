import { LIMITS } from "../../../model/limits.ts";
import { readXml } from "../../../model/xml.ts";
import { type Field, fail, textOf, warn } from "../../document/field.ts";
import { unwrap } from "../../document/refused.ts";
import { foldKey, peek, readSection } from "../../document/section.ts";
import type { Branch } from "../../document/tree.ts";
import { type IntentDraft, openEmbedded, raiseContent } from "../../draft.ts";
import type { MetadataFile } from "../../metadata-file.ts";
import type { Dialect } from "../dialect.ts";
import { readGuestinfo, readIdentity } from "../meta-data/index.ts";
import { readNetworkConfig } from "../network-config/index.ts";
import { OVF } from "./keys.ts";

/** vSphere writes an OVF environment for every VM made from an OVA, so its mere presence says nothing. */
export const ovfDialect: Dialect = {
  content: "nothing",
  recognises: ({ firstStatement }) => /^<(?!<)/.test(firstStatement),
  read: readOvf,
};

/** Reads the vApp properties of an OVF environment: cloud-init's own, and those named like guestinfo keys. */
function readOvf(draft: IntentDraft, file: MetadataFile): void {
  const given = readSection(propertiesOf(file), OVF);
  const config = given["network-config"];
  if (given.metadata ?? config) raiseContent(draft, "metadata");
  if (given["local-hostname"] ?? given.hostname) raiseContent(draft, "name");
  readIdentity(draft, given);
  const metadata = given.metadata && openEmbedded(draft, given.metadata, given["metadata.encoding"]).root;
  if (metadata) readGuestinfo(draft, metadata);
  if (config && metadata && peek(metadata, "network")) {
    warn(config, "has no effect beside the network in the metadata property");
  } else if (config) {
    readNetworkConfig(openEmbedded(draft, config, undefined).root, draft.network);
  }
  const userData = given["user-data"] ?? given.userdata;
  if (userData) {
    const encoding = userData === given.userdata ? given["userdata.encoding"] : undefined;
    const value = new TextEncoder().encode(textOf(userData));
    const decoded = draft.decodeValue(value, encoding && textOf(encoding), file.input.source, LIMITS.userDataBytes);
    if (decoded.ok) draft.userData = decoded.value;
  }
}

/** This VM's properties that have a value. The sections inside an `Entity` describe the other VMs of a vApp. */
function propertiesOf({ text, input }: MetadataFile): Field {
  const properties = new Map<string, Branch>();
  const root = { value: properties, line: 1, input };
  if (text.trim() === "") return root;
  const environment = unwrap(readXml(text, input.source));
  if (environment.name !== "Environment") fail(root, "this is not an OVF environment: it has no Environment element");
  const elements = environment.children.flatMap(({ name, children }) => (name === "PropertySection" ? children : []));
  for (const { line, attributes } of elements.filter(({ name }) => name === "Property")) {
    const here = { value: "", line, input };
    const key = (attributes.get("key") ?? fail(here, "a Property has no key")).replace(/^guestinfo\./i, "");
    const value = attributes.get("value") ?? "";
    // A template declares all its properties, and most stay empty.
    if (value.trim() === "") continue;
    const earlier = properties.get(key);
    if (earlier && earlier.value !== value && OVF.read.some((known) => known === foldKey(key))) {
      fail({ ...here, key }, `this property is a duplicate of line ${earlier.line}, with another value`);
    }
    properties.set(key, { value, line });
  }
  return root;
}
