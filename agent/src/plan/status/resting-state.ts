import { ipOf } from "../../model/address.ts";
import { listSome } from "../../model/quote.ts";
import { isPushed } from "../../model/source-kinds.ts";
import { isNothing } from "../../model/wanted.ts";
import type { StepInput } from "../holders/step.ts";
import { Draft } from "../ledger/draft.ts";
import type { ConfigPlan } from "../plan-config.ts";
import { mainTableLinks } from "../render/meta-network.ts";
import { configuredHostname } from "../render/names.ts";
import { isHolding } from "./holders.ts";
import { noMetadataCause } from "./source-statuses.ts";
import type { Verdict } from "./verdict.ts";
import { waiting } from "./verdict.ts";

// The state of a node whose config needs no write.

const FOR_CONFIG = "for a machine config";

export function withConfig(
  input: StepInput,
  configPlan: ConfigPlan | undefined,
  obstacle: string | undefined,
): Verdict {
  const { aim, plan } = input;
  if (aim.wants === "essentials")
    return { state: "nothing-to-do", cause: "released: the agent owns nothing in the config and only reports" };
  if (configPlan?.next) return { state: "nothing-to-do", cause: "report-only: the config is not changed" };
  const keepsConfig = !aim.ownsEntries;
  const beyondReach = keepsConfig ? beyondOtherHolders(input, obstacle) : [];
  const leftOut = [
    ...plan.leftOut,
    ...(beyondReach.length > 0
      ? [
          `only the config can give ${listSome(beyondReach)}, and keep-config does not write it: see plan --output patch`,
        ]
      : []),
  ];
  if (leftOut.length > 0) return { state: "degraded", cause: leftOut.join(". ") };
  if (keepsConfig ? isNothing(plan.ours) : !configPlan?.after?.edits.length)
    return {
      state: "nothing-to-do",
      cause: plan.intent ? "the metadata adds nothing to the config" : noMetadataCause(input),
    };
  if (plan.intent === undefined && isPushed(plan.record.source))
    return { state: "applied", cause: `the ${plan.record.source} of an earlier boot stays in force` };
  if (plan.intent === undefined) return { state: "applied", cause: noMetadataCause(input, "; what was applied stays") };
  if (plan.intent.network === undefined && plan.ours.links.length > 0)
    return { state: "applied", cause: "the metadata says nothing about the network; what was applied stays" };
  const cause = keepsConfig ? "keep-config: the network is held outside the config" : "the config holds the metadata";
  return { state: "applied", cause };
}

/** What neither META nor netlink can give, and the node does not have anyway. */
function beyondOtherHolders({ snapshot, settings, plan }: StepInput, obstacle: string | undefined): string[] {
  const { hostname, nameservers, search, links, rules } = plan.ours;
  const inMain = new Map(mainTableLinks(links).map((link) => [link.name, link]));
  const hasTables =
    rules.length > 0 || links.some(({ name, routes }) => inMain.get(name)?.routes.length !== routes.length);
  const hasMeta = snapshot.platform === "metal" && obstacle === undefined;
  // A name in the config, as in one that was pasted from another machine, outranks the one in META.
  const mayName = hasMeta && !configuredHostname(new Draft(plan.config?.documents ?? []));
  const always = [
    !mayName && hostname !== undefined && hostname !== plan.machine.hostname && `the host name ${hostname}`,
    hasTables && "VRFs, routing tables and rules",
    settings.pinNodeIp && "a node IP pin",
    settings.vipLabel && "the VIP's label",
  ];
  const runs = (kind: string, link: string) =>
    snapshot.operators.some((found) => found.kind === kind && found.link === link);
  const withoutMeta = [
    !nameservers.every((server) => snapshot.nameservers.includes(server)) && "the name servers",
    !search.every((domain) => snapshot.searchDomains.includes(domain)) && "the search domains",
    ...links.flatMap(({ name, kind, dhcp4, dhcp6 }) => [
      (kind === "bond" || kind === "bridge") &&
        !snapshot.links.some((link) => link.name === name) &&
        `the ${kind} ${name}`,
      ((dhcp4 && !runs("dhcp4", name)) || (dhcp6 && !runs("dhcp6", name))) && `DHCP on ${name}`,
    ]),
  ];
  return [...always, ...(hasMeta ? [] : withoutMeta)].filter((part) => typeof part === "string");
}

export function withoutConfig(input: StepInput, obstacle: string | undefined): Verdict {
  const { snapshot, aim, plan } = input;
  const how = `the network is set ${snapshot.platform === "metal" ? "through META" : "in the kernel"}`;
  const detail = obstacle === undefined ? isHolding(input) && how : describeObstacle(input, obstacle);
  const cause = detail ? `${FOR_CONFIG}; ${detail}` : FOR_CONFIG;
  // Before the maintenance stage Talos may be about to load a config, whose settings and ledger have the say.
  if (snapshot.stage !== "maintenance") return waiting(cause);
  if (aim.wants === "essentials") return { state: "nothing-to-do", cause: "release: nothing is written" };
  if (plan.intent === undefined && isNothing(plan.record.wanted))
    return { state: "nothing-to-do", cause: noMetadataCause(input) };
  if (aim.isDryRun) return { state: "nothing-to-do", cause: "report-only: nothing is written" };
  if (plan.leftOut.length > 0) return { state: "degraded", cause: plan.leftOut.join(". ") };
  if (isHolding(input) && obstacle === undefined) return { state: "applied", cause: `${how}; waiting ${FOR_CONFIG}` };
  return { state: "waiting", cause };
}

function describeObstacle({ snapshot, plan }: StepInput, obstacle: string): string | undefined {
  if (snapshot.platform === "metal") return `the address is not set, as ${obstacle}`;
  const present = new Set(snapshot.addresses.map(({ address }) => ipOf(address)));
  const missing = plan.planned.expected.map(({ address }) => address).filter((address) => !present.has(ipOf(address)));
  return missing.length > 0
    ? `Talos's own reader has not set ${listSome(missing)}, and netlink failed: ${obstacle}`
    : undefined;
}
