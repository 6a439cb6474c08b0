import { Document, isMap, parseAllDocuments } from "yaml";
import { listSome, quote, quoteName } from "../../model/quote.ts";
import { accept, type Result, refuse } from "../../model/result.ts";
import { isRecord } from "../../model/same.ts";
import { attempt } from "../../parse/document/refused.ts";
import { requireLimits } from "../../parse/document/yaml-syntax.ts";

const TYPE = "MachineConfigs.config.talos.dev";
const RUNNING = "v1alpha1";

export interface ConfigText {
  readonly text: string;
  readonly warnings: readonly string[];
}

interface Resource {
  readonly node: string;
  readonly type: string;
  readonly id: string;
  /** Old releases of talosctl print the config as a map, and may leave out its later documents. */
  readonly isMap: boolean;
  text: string;
}

/** The config in the output of `talosctl get machineconfig -o yaml` or `-o json`. Undefined for any other text. */
export function readConfigResource(output: string, source: string): Result<ConfigText> | undefined {
  if (/^\s*NODE +NAMESPACE +TYPE /.test(output))
    return refuse({ source, reason: "this is talosctl's table, which has no config in it: add -o yaml" });
  const isJson = /^\s*\{/.test(output);
  const looksLikeResource = isJson ? /"metadata"\s*:/ : /^ *metadata:/m;
  if (!looksLikeResource.test(output) || !/\btype["']?\s*:\s*["']?\w+\.(?:\w+\.)?talos\.dev/.test(output))
    return undefined;
  // talosctl prints one JSON object after another, which YAML reads once each starts a document.
  const text = isJson ? output.replace(/\}(\s*\n) *\{/g, "}$1--- {") : output;
  const bounded = attempt(() => requireLimits(text, source));
  if (!bounded.ok) return bounded;
  // The library's check for repeated keys is quadratic. The config's own are found when it is read.
  const documents = parseAllDocuments(text, { prettyErrors: false, logLevel: "error", uniqueKeys: false });

  const resources: Resource[] = [];
  for (const document of documents) {
    const resource = document.errors.length > 0 ? undefined : resourceOf(document);
    const last = resources.at(-1);
    if (resource !== undefined && repeatsKey(document))
      return refuse({ source, reason: "talosctl's outputs follow each other with no --- between them" });
    if (resource !== undefined) resources.push(resource);
    else if (document.errors[0] && (last !== undefined || document.has("metadata"))) {
      // The parser's own message would quote the config.
      const line = text.slice(0, document.errors[0].pos[0]).split("\n").length;
      return refuse({ source, line, reason: "talosctl's output is cut short, or not valid YAML or JSON" });
    } else if (last !== undefined && isMap(document.contents)) {
      if (!last.isMap) return refuse({ source, reason: "talosctl's output is followed by another document" });
      last.text += `---\n${yamlOf(document.contents)}`;
    } else if (isMap(document.contents)) return undefined;
  }
  return resources.length === 0 ? undefined : chooseConfig(resources, source);
}

function resourceOf(document: Document): Resource | undefined {
  const at = (...path: string[]) => (isMap(document.contents) ? document.getIn(path) : undefined);
  const type = at("metadata", "type");
  if (typeof type !== "string") return undefined;
  const spec = at("spec");
  const text = isRecord(spec) ? yamlOf(spec) : typeof spec === "string" ? spec : "";
  return { node: String(at("node") ?? ""), type, id: String(at("metadata", "id")), isMap: isRecord(spec), text };
}

function repeatsKey({ contents }: Document): boolean {
  return isMap(contents) && new Set(contents.items.map(({ key }) => String(key))).size < contents.items.length;
}

function yamlOf(node: unknown): string {
  return new Document(node).toString({ collectionStyle: "block", lineWidth: 0, verifyAliasOrder: false });
}

function chooseConfig(resources: readonly Resource[], source: string): Result<ConfigText> {
  const refusal = (reason: string) => refuse({ source, reason });
  const other = resources.find(({ type }) => type !== TYPE);
  if (other) return refusal(`found ${quote(other.type)}; expected the output of talosctl get machineconfig`);
  const nodes = [...new Set(resources.map(({ node }) => node))];
  if (nodes.length > 1)
    return refusal(`ambiguous: it has the configs of several nodes (${listSome(nodes.map(quoteName))}); give one`);
  const running = resources.filter(({ id }) => id === RUNNING);
  const [chosen, ...rivals] = running.length > 0 ? running : resources;
  if (!chosen?.text.trim()) return refusal("the resource has no spec: is talosctl's output cut short?");
  if (rivals.some(({ text }) => text !== chosen.text))
    return refusal("ambiguous: it has several versions of the config; give one");
  const warnings = [
    resources.some(({ text }) => text !== chosen.text) &&
      "the saved config differs from the running one, which is used; for the other, get machineconfig persistent",
    chosen.isMap && "this talosctl may print only the config's first document; 1.12 and later print them all",
  ];
  return accept({ text: chosen.text, warnings: warnings.flatMap((text) => (text ? `${source}: ${text}` : [])) });
}
