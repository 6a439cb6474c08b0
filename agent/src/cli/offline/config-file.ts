import { isUtf8 } from "node:buffer";
import { readFileStart } from "../../host/kernel-files.ts";
import { describeError } from "../../model/error.ts";
import { accept, type Refusal, type Result, refuse } from "../../model/result.ts";
import { configText } from "../../model/text.ts";
import { type MachineConfig, readConfig } from "../../plan/config/config-text.ts";
import { readConfigResource } from "./config-resource.ts";
import { isStandardInput, readStandardInput } from "./standard-input.ts";

/** The largest message that Talos's API takes. */
const MOST_MIB = 32;

/** What editors and web pages do to a line. A config is never mended, as its bytes have to stay. */
const SLIPS: readonly (readonly [RegExp, string])[] = [
  [/^```/, "remove the Markdown code fence"],
  [/^ *\t/, "a tab is used for indentation, and YAML allows only spaces"],
  [/\u00a0/, "it has a non-breaking space"],
];

export interface ConfigFile {
  readonly config: MachineConfig;
  readonly warnings: readonly string[];
}

/** Reads a machine config, plain or as talosctl prints it, at `path` or on standard input if that is `-`. */
export async function readConfigFile(path: string): Promise<Result<ConfigFile>> {
  const limit = MOST_MIB * 2 ** 20;
  let bytes: Uint8Array | undefined;
  try {
    bytes = isStandardInput(path) ? await readStandardInput(limit) : readFileStart(path, limit + 1);
  } catch (error) {
    return refuse({ source: path, reason: `cannot be read (${describeError(error)})` });
  }
  if (bytes === undefined) return refuse({ source: path, reason: "no such file" });
  if (bytes.length > limit) return refuse({ source: path, reason: `over Talos's limit of ${MOST_MIB} MiB` });
  const text = exactText(bytes, path);
  if (!text.ok) return text;
  const resource = readConfigResource(text.value, path);
  if (resource?.ok === false) return refuse(withSlip(resource.refusal, text.value));
  const inner = resource?.value.text ?? text.value;
  const config = readConfig(inner);
  if (config.ok) return accept({ config: config.value, warnings: resource?.value.warnings ?? [] });
  // The lines are counted within the resource's spec.
  return refuse({ ...withSlip(config.refusal, inner), ...(resource && { source: `${path}: spec` }) });
}

function withSlip(refusal: Refusal, text: string): Refusal {
  const faulty = refusal.line === undefined ? "" : (text.split("\n")[refusal.line - 1] ?? "");
  const cause = SLIPS.find(([sign]) => sign.test(faulty))?.[1];
  return cause === undefined ? refusal : { ...refusal, reason: `${refusal.reason}: ${cause}` };
}

/** Line ends and odd spaces are kept, so that the planned config differs only by our changes. YAML allows no NUL. */
function exactText(bytes: Uint8Array, source: string): Result<string> {
  const text = configText(bytes).replaceAll("\0", "");
  const replacedAt = text.indexOf("\uFFFD");
  if (replacedAt < 0 || isUtf8(bytes)) return accept(text);
  return refuse({ source, line: text.slice(0, replacedAt).split("\n").length, reason: "not valid UTF-8" });
}
