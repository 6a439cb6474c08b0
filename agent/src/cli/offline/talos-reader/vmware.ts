import { entriesOf, type Field, fail } from "../../../parse/document/field.ts";
import { addV2Link, at, emptyReading, list, type Reading, text } from "./reading.ts";
import type { TypedPaths } from "./types.ts";

export const VMWARE_TYPES: TypedPaths = {
  numbers: /^network\/(?:version|ethernets\/[^/]+\/(?:mtu|dhcp[46]-overrides\/route-metric))$/,
  booleans: /^(?:wait-on-network\/ipv[46]|network\/ethernets\/[^/]+\/(?:dhcp[46]|wakeonlan))$/,
};

/** What the vmware platform takes from `guestinfo.metadata`. It has no use for `routes`. */
export function readAsVmware(root: Field): Reading {
  const network = at(root, "network");
  if (text(network, "version") !== "2") fail(network ?? root, "Talos needs a network map with version: 2");
  const reading = emptyReading(text(root, "local-hostname"));
  for (const link of entriesOf(at(network, "ethernets"))) {
    const setName = text(link, "set-name");
    if (!(setName ?? link.key).startsWith("eth")) {
      reading.skipped.set(link.key, `its ${setName ? "set-name" : "id"} does not start with eth`);
      continue;
    }
    list(link, "routes");
    const read = addV2Link(reading, link.key, link);
    read.readsDhcpMetric = true;
    // This platform minds the letter case too.
    const mac = text(link, "match", "macaddress");
    read.hasMac &&= mac === mac?.toLowerCase();
    read.name = setName;
  }
  return reading;
}
