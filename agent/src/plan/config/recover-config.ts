import { isMap, isScalar, parseAllDocuments } from "yaml";
import { isCloudConfig } from "../../model/cloud-config.ts";
import { accept, type Result, refuse } from "../../model/result.ts";
import { textAt } from "./config-values.ts";

/** The top-level keys of a v1alpha1 document. Talos refuses any other, such as those that CAPHV merges in. */
const TALOS_KEYS = new Set(["version", "debug", "persist", "machine", "cluster"]);

export const RECOVERY_WARNING =
  "the machine config was recovered from #cloud-config user data; CAPHV drops every document after the first, " +
  "so put all that the node needs in the v1alpha1 document";

/** The Talos config that CAPHV buried in `#cloud-config` user data, or undefined if there is none. */
export function recoverConfig(userData: string, source: string): Result<string | undefined> {
  if (!isCloudConfig(userData) || !/^["']?machine["']?\s*:/m.test(userData)) return accept(undefined);
  const [document] = parseAllDocuments(userData, {
    merge: true,
    prettyErrors: false,
    logLevel: "error",
    compat: "yaml-1.1",
  });
  const error = document?.errors[0];
  if (document === undefined || error !== undefined || !isMap(document.contents)) {
    // The parser's own message would quote the secrets around the fault.
    return refuse({
      source,
      line: error && userData.slice(0, error.pos[0]).split("\n").length,
      reason: "not a valid YAML map",
    });
  }
  const { contents } = document;
  contents.items = contents.items.filter(({ key }) => isScalar(key) && TALOS_KEYS.has(String(key.value)));
  // With its `#cloud-config` line, Talos would discard the config again.
  document.commentBefore = null;
  contents.commentBefore = null;
  for (const { key } of contents.items) if (isScalar(key)) key.commentBefore = null;
  let value: unknown;
  try {
    value = document.toJS();
  } catch {
    return refuse({ source, reason: "the Talos config in it has YAML aliases that cannot be resolved" });
  }
  if (textAt(value, "version") !== "v1alpha1") return accept(undefined);
  if (textAt(value, "cluster", "ca", "crt") === "") {
    return refuse({
      source,
      field: "cluster.ca",
      reason:
        "the Talos config in it has no cluster CA: CAPHV drops every document after the first, and configs generated " +
        "for Talos 1.14 keep the CA in a later one; set talosVersion: v1.13 in the Talos bootstrap and control plane templates",
    });
  }
  return accept(document.toString({ lineWidth: 0, directives: false }));
}
