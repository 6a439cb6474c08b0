import { sha256 } from "../../host/sha256.ts";
import { settingsUnder } from "../../loops/observe-node.ts";
import { accept, describeRefusal, type Refusal, type Result } from "../../model/result.ts";
import { CONFIG_SOURCE, type MachineConfig } from "../../plan/config/config-text.ts";
import { describePlan } from "../../plan/describe-plan.ts";
import { type Plan, planConfig } from "../../plan/plan-config.ts";
import { planRelease } from "../../plan/plan-release.ts";
import { oldestReaderOf, parseTalosVersion } from "../../plan/talos-features.ts";
import { type Invocation, UsageError } from "../arguments.ts";
import { printable } from "../logger.ts";
import { readConfigFile } from "./config-file.ts";
import { loadIntent } from "./inspect-input.ts";

/** The `plan` command: the service's own planner, offline, for a node's first boot. */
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
  process.stdout.write(output === "diff" ? describePlan(planned.value) : (planned.value.next ?? config.value).text);
  return 0;
}

function fail(refusal: Refusal, configPath: string): number {
  const source = refusal.source === CONFIG_SOURCE ? configPath : refusal.source;
  process.stderr.write(`error: ${printable(describeRefusal({ ...refusal, source }))}\n`);
  return 1;
}

async function planFor(config: MachineConfig, invocation: Invocation, root: string): Promise<Result<Plan>> {
  // This shell's environment is not the node's.
  const { settings, warnings } = settingsUnder(config, []);
  const talosVersion = invocation.text("talos-version") ?? oldestReaderOf(config.documents);
  const machine = { talosVersion, links: [], platformLinks: [], sha256 };
  const firstBoot = { config, machine, settings, isNew: true, hasJoined: false, addresses: [] };
  const noting = (result: Result<Plan>, ...notes: readonly string[]) =>
    result.ok ? accept({ ...result.value, warnings: [...warnings, ...notes, ...result.value.warnings] }) : result;
  if (invocation.flag("release") || settings.mode === "release") return noting(planRelease(firstBoot));

  const loaded = await loadIntent({ source: invocation.source, links: invocation.text("links"), root });
  if (!loaded.ok) return loaded;
  const { intent, links } = loaded.value;
  if (settings.mode === "report-only") {
    return noting(
      accept({ isRepair: false, leftOut: [], warnings: [] }),
      "the config sets report-only, so the agent writes nothing",
    );
  }
  return noting(planConfig({ ...firstBoot, machine: { ...machine, links }, intent }), ...intent.warnings);
}
