import { getGuestinfo, type Requester, setGuestinfo } from "node-vmtools-rpc";
import { visibleText } from "../../model/text.ts";
import type { NodeView } from "../../model/view.ts";
import { type Element, readXml } from "../../model/xml.ts";
import { isRefusal } from "./failure.ts";

/** Where Talos looks for its machine config. */
const CONFIG_KEYS = ["talos.config", "userdata"];

/** Talos decodes this as base64 and finds no config. It would fail on cloud-init's `---`, and on a space. */
const BLANK = "\n";

export interface Redaction {
  readonly blank: readonly string[];
  /** Keys that stay readable, and earn a warning if they hold anything. */
  readonly exposed: readonly string[];
}

/** Metadata can name only keys that hold secrets: the node needs `metadata` at its next boot. */
function askedKeys({ settings, redact }: NodeView): string[] {
  const named = settings.mode === "report-only" ? [] : redact.map((key) => key.toLowerCase());
  const config = settings.redact || CONFIG_KEYS.some((key) => named.includes(key));
  return [...(config ? CONFIG_KEYS : []), ...(named.includes("vendordata") ? ["vendordata"] : [])];
}

/** Undefined while it is too early to blank anything or to warn. */
export function planRedaction(view: NodeView): Redaction | undefined {
  const blank = askedKeys(view);
  // Before the running stage the config may exist nowhere else.
  if (blank.length > 0 && view.stage !== "running") return undefined;
  // The settings come from Talos, and the metadata's wishes from the first pass.
  if (blank.length === 0 && (view.report === undefined || view.provisioning === "running")) return undefined;
  return { blank, exposed: CONFIG_KEYS.filter((key) => !blank.includes(key)) };
}

async function holdsValue(rpci: Requester, key: string, signal: AbortSignal): Promise<boolean> {
  const value = await getGuestinfo(rpci, key, signal);
  return value !== undefined && !/^\s*(?:---\s*)?$/.test(value.toString("latin1", 0, 64));
}

async function ovfHoldsConfig(rpci: Requester, signal: AbortSignal): Promise<boolean> {
  const bytes = await getGuestinfo(rpci, "ovfEnv", signal);
  const environment = bytes && readXml(visibleText(bytes), "guestinfo.ovfEnv");
  return environment?.ok === true && holdsConfig(environment.value);
}

/** The properties of a vApp's other VMs count too, as a pod can read the whole document. */
function holdsConfig({ attributes, children }: Element): boolean {
  const isConfig = /^(?:guestinfo\.)?(?:talos\.config|user-?data)$/.test(attributes.get("key") ?? "");
  return (isConfig && Boolean(attributes.get("value"))) || children.some(holdsConfig);
}

/** Blanks what was asked for. Returns the keys that it blanked, and warnings about what pods can still read. */
export async function applyRedaction(
  rpci: Requester,
  { blank, exposed }: Redaction,
  signal: AbortSignal,
): Promise<{ blanked: string[]; warnings: string[] }> {
  const blanked: string[] = [];
  const warnings: string[] = [];
  for (const key of blank) {
    if (!(await holdsValue(rpci, key, signal))) continue;
    // A key that the host will not change must not leave the others readable.
    await setGuestinfo(rpci, key, BLANK, signal).catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
    });
    if (await holdsValue(rpci, key, signal)) warnings.push(`the host kept guestinfo.${key}, so any pod can read it`);
    else blanked.push(key);
  }
  for (const key of exposed) {
    if (!(await holdsValue(rpci, key, signal))) continue;
    warnings.push(`any pod can read the machine config from guestinfo.${key}; GUEST_AGENT_REDACT=true blanks it`);
  }
  // The host writes that document, and the metadata may be in it too.
  if (await ovfHoldsConfig(rpci, signal)) {
    warnings.push("any pod can read the machine config from guestinfo.ovfEnv, which is never blanked");
  }
  return { blanked, warnings };
}
