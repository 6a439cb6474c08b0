import { ipOf } from "../../model/address.ts";
import type { MatchedIntent } from "../../model/intent.ts";
import { accept, describeRefusal, type Result } from "../../model/result.ts";
import { decodeText } from "../../parse/document/text.ts";
import { readConfig } from "../../plan/config/config-text.ts";
import { recoverConfig } from "../../plan/config/recover-config.ts";
import { planConfig } from "../../plan/plan-config.ts";
import { isOurMetaNetwork, metaNetwork } from "../../plan/render/meta-network.ts";
import type { Verdict } from "../outcome.ts";
import { writeOver } from "./config-writer.ts";
import { type ConfigureContext, REFUSAL_RETRY_MS, type Situation, unlessRefused } from "./configure-context.ts";

const FOR_CONFIG = "for a machine config";

/** The step for a node that has no whole config yet. */
export async function configureUnconfigured(
  context: ConfigureContext,
  situation: Situation,
  userData: Uint8Array | undefined,
): Promise<Verdict> {
  const { snapshot, settings, intent } = situation;
  // Before the maintenance stage Talos may be about to load a config, whose settings and ledger have the say.
  if (snapshot.stage !== "maintenance") return { state: "waiting", cause: FOR_CONFIG, unsettled: true };
  if (settings.mode === "release") await dropMetaNetwork(context, situation);
  if (intent === undefined) return { state: "nothing-to-do", cause: "no metadata found" };
  if (settings.mode !== "apply") return { state: "nothing-to-do", cause: `${settings.mode}: nothing is written` };

  // A partial config is the user's own start on this node, and would be replaced.
  const mayRecover = settings.recoverConfig && userData !== undefined && snapshot.config.active === undefined;
  const recovered = mayRecover ? recoveredConfig(userData, intent, situation) : accept(undefined);
  if (recovered.ok && recovered.value !== undefined) return applyRecovered(context, recovered.value);
  const reach = await makeReachable(context, situation, intent);
  return recovered.ok ? reach : { ...reach, state: "refused", cause: describeRefusal(recovered.refusal) };
}

/** The config from the user data, with the node's name and network in it from the start. */
function recoveredConfig(
  userData: Uint8Array,
  intent: MatchedIntent,
  situation: Situation,
): Result<string | undefined> {
  const source = `${intent.source.origin}: user-data`;
  const text = decodeText(userData, source);
  const buried = text.ok ? recoverConfig(text.value, source) : accept(undefined);
  if (!buried.ok || buried.value === undefined) return buried;
  const config = readConfig(buried.value);
  if (!config.ok) return config;
  const { machine, settings, nameOnly, addresses } = situation;
  const plan = planConfig({
    config: config.value,
    machine,
    settings,
    intent,
    nameOnly,
    addresses,
    isNew: true,
    hasJoined: false,
  });
  return plan.ok ? accept((plan.value.next ?? config.value).text) : plan;
}

async function applyRecovered(context: ConfigureContext, text: string): Promise<Verdict> {
  const { memory, signal } = context;
  const refusal = await unlessRefused(context, text, async () => {
    memory.update({ recovered: true });
    // From Talos 1.13 the call would also replace a first config that the user has just applied.
    if (await writeOver(context, {}, text, signal)) context.log.info("applied the machine config from the user data");
  });
  if (refusal !== undefined)
    return { state: "refused", cause: `the config in the user data: ${refusal}`, retryMs: REFUSAL_RETRY_MS };
  return { state: "waiting", cause: "for Talos to load the config from the user data", unsettled: true };
}

/** Gives the node its address where Talos allows that without a config. */
async function makeReachable(context: ConfigureContext, situation: Situation, intent: MatchedIntent): Promise<Verdict> {
  const { snapshot } = situation;
  const waiting = (detail?: string): Verdict => ({
    state: "waiting",
    cause: detail ? `${FOR_CONFIG}; ${detail}` : FOR_CONFIG,
  });
  if (snapshot.platform !== "metal") {
    const held = new Set(snapshot.addresses.map(({ address }) => ipOf(address)));
    const missing = (intent.network?.links ?? [])
      .flatMap((link) => link.addresses)
      .filter((address) => !held.has(ipOf(address)));
    if (missing.length === 0) return waiting();
    return waiting(
      `Talos's own reader has not set ${missing.join(", ")}, and platform ${snapshot.platform} has no safe write before a config`,
    );
  }
  if (intent.network === undefined) return waiting();
  const value = metaNetwork(intent, context.sha256);
  if (value === undefined) return dropMetaNetwork(context, situation).then(() => waiting());
  if (snapshot.meta === undefined) return waiting("the address is not set, as Talos has not loaded META");
  const { network } = snapshot.meta;
  if (network && !isOurMetaNetwork(network))
    return waiting("the address is not set, as the META network key is in use");
  if (network !== value) {
    const refusal = await unlessRefused(context, value, () => context.talos.setMetaNetwork(value, context.signal));
    if (refusal !== undefined) return { state: "refused", cause: refusal, retryMs: REFUSAL_RETRY_MS };
  }
  return { state: "applied", cause: `the network is set through META; waiting ${FOR_CONFIG}` };
}

/** Our META value adds to the config's addresses, so one left behind would keep an old address alive. */
export async function dropMetaNetwork({ talos, signal }: ConfigureContext, { snapshot }: Situation): Promise<void> {
  if (isOurMetaNetwork(snapshot.meta?.network)) await talos.setMetaNetwork(undefined, signal);
}
