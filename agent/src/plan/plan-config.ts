import { memoize } from "../model/memoize.ts";
import { type Notice, notice } from "../model/notices.ts";
import { accept, type Result, refuse } from "../model/result.ts";
import { same } from "../model/same.ts";
import type { Settings } from "../model/settings.ts";
import { isHeld, isSameNetwork } from "../model/wanted.ts";
import { CONFIG_SOURCE, type MachineConfig, writeConfig } from "./config/config-text.ts";
import { MAIN } from "./config/config-values.ts";
import { withoutLeasedName } from "./desired/leased-names.ts";
import type { NodePlan } from "./desired/types.ts";
import { Draft } from "./ledger/draft.ts";
import type { Edit } from "./ledger/edits.ts";
import { type Ledger, ledgerDocument, ledgerRecordOf } from "./ledger/ledger.ts";
import { listEditOf } from "./ledger/lists.ts";
import { isSameUuid } from "./record/clone.ts";
import { interfaceEntries } from "./render/interface-entries.ts";
import { isClientInDocument, linkDocuments, ruleDocuments } from "./render/link-documents.ts";
import { addHostname, addResolvers } from "./render/names.ts";
import { addPins, addVipLabel, hasLabel } from "./render/node-settings.ts";
import { hasVlanMtus, withoutVlanMtus } from "./render/vlan-mtus.ts";
import { AIMS } from "./roles.ts";
import { obstacleTo } from "./talos-features.ts";
import { linkResolver } from "./user/link-resolver.ts";

export interface ConfigOptions {
  readonly settings: Settings;
  /** Undefined while that is not settled: the label then stays as it is. */
  readonly holdsVip?: boolean;
}

/** A node's plan as the machine config holds it. */
export interface ConfigPlan {
  /** Undefined if the config is as it should be. */
  readonly next?: MachineConfig;
  /** What the config records now, and what it records after the change. */
  readonly before?: Ledger;
  readonly after?: Ledger;
  /** All that the plan adds to the user's part of the config. */
  readonly edits: readonly Edit[];
  /** Every edit of the ledger is still in the config. */
  readonly isIntact: boolean;
  readonly warnings: readonly Notice[];
}

/** Plans that differ in a detail often come to the same documents, and writing those is the costly part. */
const written = memoize(writeConfig);

/** Renders `user + ours`, with the ledger. After a release, what is kept is written without one, as the user's. */
export function planConfig(plan: NodePlan, options: ConfigOptions): Result<ConfigPlan> {
  const { config } = plan;
  if (config === undefined) return refuse({ source: CONFIG_SOURCE, reason: "it has no v1alpha1 document" });
  const { settings, holdsVip } = options;
  const { ledger, isIntact, lists, user } = plan.ownership;
  const { hostname, nameservers, search } = plan.ours;
  const isRelease = AIMS[settings.mode].wants === "essentials";
  const warnings: Notice[] = [];
  const draft = new Draft(user);
  addLinks(draft, plan, warnings);
  const hasLinks = draft.edits.length > 0;
  const mayAddDocuments = obstacleTo("nameDocuments", plan.machine) === undefined;
  if (hostname !== undefined) addHostname(draft, hostname, mayAddDocuments);
  addResolvers(draft, nameservers, search, lists, mayAddDocuments);
  addPins(draft, plan.pins, lists, warnings);
  const label = isRelease ? undefined : settings.vipLabel;
  if (label && (holdsVip ?? (!plan.hasForeignLedger && hasLabel(new Draft(config.documents), label.key))))
    addVipLabel(draft, label);

  if (isRelease && hostname !== undefined)
    warnings.push(
      notice(
        "kept-on-release",
        `the host name ${hostname} stays in the config as your own: the node may have joined under it`,
      ),
    );
  if (isRelease && hasLinks)
    warnings.push(
      notice(
        "kept-on-release",
        "the links that carry the node IP and the default routes stay in the config as your own",
      ),
    );

  const { edits } = draft;
  const result = { before: ledger, edits, isIntact, warnings };
  const after = isRelease ? undefined : ledgerFor(plan, edits);
  const isUnchanged =
    ledger === undefined ? edits.length === 0 : isIntact && after !== undefined && sameLedger(ledger, after);
  if (isUnchanged && hasVlanMtus(config, plan)) return accept({ ...result, after: ledger });
  const next = written(config, [...draft.documents, ...(after ? [ledgerDocument(after)] : [])]);
  if (!next.ok) return next;
  return accept({ ...result, after, next: next.value.text === config.text ? undefined : next.value });
}

function addLinks(draft: Draft, { ours, planned, machine, nameless }: NodePlan, warnings: Notice[]): void {
  const documents = [...draft.documents];
  const { user } = planned.configParts;
  // Only a document can make a client ignore the host name, as META's does. But a document ends default DHCP on every
  // NIC, so it is used only if none of our links is left to default DHCP.
  const maySkip = !obstacleTo("dhcpDocuments", machine) && ours.links.every(isHeld);
  const links = [...planned.heldLeases, ...ours.links]
    .filter(isHeld)
    .map((link) => withoutLeasedName(link, maySkip ? nameless : []));
  const entryLinks = links.map((link) => ({
    ...link,
    dhcp4: isClientInDocument(link, 4) ? undefined : link.dhcp4,
    dhcp6: isClientInDocument(link, 6) ? undefined : link.dhcp6,
  }));
  draft.append([MAIN, "machine", "network", "interfaces"], interfaceEntries(entryLinks, machine.links, user, warnings));
  const added = linkDocuments({
    documents,
    resolver: linkResolver(documents, machine),
    present: machine.links,
    onDefaultDhcp: planned.unlisted
      .flatMap(({ name, isFree }) => (isFree ? name : []))
      .filter((name) => !planned.heldLeases.some((link) => link.name === name)),
    links: ours.links,
    nameless,
    // Where a document has to wait, META alone holds a client that needs one.
    dhcpLinks: obstacleTo("dhcpDocuments", machine) ? [] : links,
  });
  for (const document of [...added, ...ruleDocuments(ours.rules, documents, warnings)]) draft.addDocument(document);
}

function ledgerFor({ record, ownership: { takenOver, deletedAddresses } }: NodePlan, edits: readonly Edit[]): Ledger {
  return {
    ...ledgerRecordOf(record),
    edits,
    takenOver: takenOver.length > 0 ? takenOver : undefined,
    deletedAddresses,
  };
}

/** A NIC's new name, a list that the user now shares with us, or a detail that META keeps too is not worth a write. */
function sameLedger(left: Ledger, right: Ledger): boolean {
  const essence = ({ source, uuid, wanted, leftAlone, edits, takenOver }: Ledger) => ({
    source,
    knowsMachine: uuid !== undefined,
    hostname: wanted.hostname,
    leftAlone: leftAlone ?? [],
    edits: edits
      .filter(({ op }) => op !== "create")
      .map((edit) => (listEditOf(edit) ? { ...edit, was: undefined } : withoutVlanMtus(edit))),
    takenOver,
  });
  return (
    isSameUuid(left.uuid, right.uuid) && isSameNetwork(left.wanted, right.wanted) && same(essence(left), essence(right))
  );
}
