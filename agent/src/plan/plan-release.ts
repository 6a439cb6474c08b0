import { familyOf } from "../model/address.ts";
import { staticAddresses, withCurrentNames } from "../model/link-graph.ts";
import { accept, type Result } from "../model/result.ts";
import { writeConfig } from "./config/config-text.ts";
import { Draft } from "./ledger/edits.ts";
import { isSameMachine, type Wanted } from "./ledger/ledger.ts";
import { readOwnership } from "./ledger/ownership.ts";
import type { Plan, PlanInput } from "./plan-config.ts";
import { planLinks } from "./plan-links.ts";
import { configuredHostname, planHostname, planResolvers } from "./render/names.ts";

/** Plans the removal of all that the agent owns. A joined node keeps its name and its only address, as the user's. */
export function planRelease(input: PlanInput): Result<Plan> {
  const ownership = readOwnership(input.config);
  if (!ownership.ok) return ownership;
  const { ledger, user } = ownership.value;
  const warnings: string[] = [];
  const plan = { before: ledger, isRepair: false, leftOut: [], warnings };
  // The setting usually arrives in a whole new config, which has already dropped our entries and the ledger.
  const own = ledger !== undefined && isSameMachine(ledger.uuid, input.machine.uuid) ? ledger : input.remembered;
  const draft = new Draft(user);
  // A node that booted from STATE has joined in an earlier boot, even if its kubelet has yet to start.
  if (own !== undefined && (input.hasJoined || !input.isNew)) {
    const { wanted } = own;
    if (wanted.hostname !== undefined && !configuredHostname(draft)) {
      planHostname(draft, wanted.hostname);
      warnings.push(
        `the host name ${wanted.hostname} stays in the config as your own: the node may have joined under it`,
      );
    }
    const links = withCurrentNames(wanted.links, input.machine.links);
    if (isOnlyWayIn(wanted, input) && planLinks(draft, { ...wanted, links }, input.machine).written.length > 0) {
      planResolvers(draft, wanted.nameservers, wanted.search);
      warnings.push("the links and name servers stay in the config as your own: the node has no other address");
    }
  }
  if (ledger === undefined && draft.edits.length === 0) return accept(plan);
  const next = writeConfig(input.config, draft.documents);
  return next.ok ? accept({ ...plan, next: next.value }) : next;
}

/** A plain NIC falls back to Talos's default DHCP, but a static address, a bond or a VLAN has no fallback. */
function isOnlyWayIn({ links }: Wanted, { addresses }: PlanInput): boolean {
  const ours = new Set(staticAddresses(links));
  if (links.some((link) => link.kind !== "ethernet" && (link.dhcp4 ?? link.dhcp6))) return true;
  // A SLAAC address beside a static IPv4 one is no way in for an IPv4 cluster.
  const families = new Set([...ours].map(familyOf));
  return ours.size > 0 && !addresses.some((ip) => !ours.has(ip) && families.has(familyOf(ip)));
}
