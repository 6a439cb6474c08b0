import { settingsUnder } from "../../loops/observe-node.ts";
import { accept, describeRefusal, type Refusal, type Result, refuse } from "../../model/result.ts";
import type { Settings } from "../../model/settings.ts";
import { CONFIG_SOURCE, type MachineConfig } from "../../plan/config/config-text.ts";
import { describePlan } from "../../plan/describe-plan.ts";
import { hasMainDocument } from "../../plan/ledger/ownership.ts";
import type { ConfigPlan } from "../../plan/plan-config.ts";
import { oldestReaderOf, parseTalosVersion } from "../../plan/talos-features.ts";
import { type Invocation, UsageError } from "../arguments.ts";
import { printable } from "../logger.ts";
import { readConfigFile } from "./config-file.ts";
import { decideFirstBoot } from "./first-boot.ts";
import { loadIntent } from "./inspect-input.ts";

/** The `plan` command: the service's own decision, offline, for a node's first boot. */
export async function plan(invocation: Invocation, root: string): Promise<number> {
  const path = invocation.text("config");
  const output = invocation.text("output") ?? "diff";
  const version = invocation.text("talos-version");
  if (path === undefined) throw new UsageError("plan needs --config FILE");
  if (output !== "diff" && output !== "config")
    throw new UsageError(`--output is ${JSON.stringify(output)} but must be diff or config`);
  if (version !== undefined && parseTalosVersion(version) === undefined) {
    throw new UsageError(`--talos-version is ${JSON.stringify(version)} but must look like v1.12.6`);
  }
  const config = readConfigFile(path);
  if (!config.ok) return fail(config.refusal, path);
  const planned = await planFor(config.value, invocation, root);
  if (!planned.ok) return fail(planned.refusal, path);
  for (const part of planned.value.leftOut) process.stderr.write(`warning: degraded: ${printable(part)}\n`);
  for (const warning of planned.value.warnings) process.stderr.write(`warning: ${printable(warning)}\n`);
  process.stdout.write(
    output === "diff" ? describePlan(planned.value.change ?? {}) : (planned.value.change?.next ?? config.value).text,
  );
  return 0;
}

function fail(refusal: Refusal, configPath: string): number {
  const source = refusal.source === CONFIG_SOURCE ? configPath : refusal.source;
  process.stderr.write(`error: ${printable(describeRefusal({ ...refusal, source }))}\n`);
  return 1;
}

interface Preview {
  readonly change?: ConfigPlan;
  readonly leftOut: readonly string[];
  readonly warnings: readonly string[];
}

async function planFor(config: MachineConfig, invocation: Invocation, root: string): Promise<Result<Preview>> {
  // This shell's environment is not the node's.
  const { settings: given, warnings: notes } = settingsUnder(config, []);
  const settings: Settings = invocation.flag("release") ? { ...given, mode: "release" } : given;
  const talosVersion = invocation.text("talos-version") ?? oldestReaderOf(config.documents);
  const options = { source: invocation.source, links: invocation.text("links"), root };
  const loaded = settings.mode === "release" ? accept(undefined) : await loadIntent(options);
  if (!loaded.ok) return loaded;
  if (settings.mode === "report-only" || settings.mode === "keep-config") {
    const effect = settings.mode === "report-only" ? "writes nothing" : "does not write the config";
    return accept({ leftOut: [], warnings: [...notes, `the config sets ${settings.mode}, so the agent ${effect}`] });
  }

  const { unmatched: intent, links = [], areLinksGuessed = true } = loaded.value ?? {};
  const { plan, configPlan, actions, outcome } = decideFirstBoot({
    config,
    settings,
    talosVersion,
    intent,
    links,
    areLinksGuessed,
  });
  if (configPlan?.ok === false) return configPlan;
  if (!plan?.ok || configPlan === undefined)
    return refuse({
      source: CONFIG_SOURCE,
      reason: hasMainDocument(config) ? outcome.cause : "it has no v1alpha1 document",
    });
  const change = configPlan.value;
  if (change.next && !actions.some(({ type }) => type === "config"))
    return refuse({ source: "", reason: outcome.cause });
  const { planned, warnings, intent: matched } = plan.value;
  return accept({
    change,
    leftOut: [...planned.leftOut, ...(matched?.partial ? ["part of the metadata is left out: see the warnings"] : [])],
    warnings: [...notes, ...(matched?.warnings ?? []), ...warnings, ...change.warnings],
  });
}
