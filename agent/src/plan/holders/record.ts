import { same } from "../../model/same.ts";
import { isGoingDown } from "../../model/snapshot.ts";
import { isNothing, isSameNetwork } from "../../model/wanted.ts";
import type { Facts } from "../observe/facts.ts";
import { withModeInForce } from "../observe/identity.ts";
import { recordValue } from "../record/meta-record.ts";
import type { NodeRecord } from "../record/record.ts";
import { AIMS, type Role } from "../roles.ts";
import type { Step, StepInput } from "./step.ts";
import { metaWrite } from "./step.ts";

/** The record in META as a holder. */
export function recordStep(input: StepInput, role: Exclude<Role, "freeze">): Step {
  const { plan, slot } = input;
  const record = role === "maintain" && isWorthStoring(plan.record, input) ? withNotes(plan.record, input) : undefined;
  if (slot.key === undefined) return { obstacle: record && slot.obstacle };
  if (record === undefined ? slot.value === undefined : same(record, slot.record)) return {};
  const step = metaWrite(input, "record", slot.key, record && recordValue(record), []);
  // An outdated record would outrank the ledger at the next boot, so it goes if META has no room for the new one.
  const { ledger } = plan.ownership;
  const isOutdated = (other: NodeRecord) => !isSameNetwork(other.wanted, plan.record.wanted);
  if (step.action || !slot.record || !isOutdated(slot.record) || !ledger || isOutdated(ledger)) return step;
  return { ...step, ...metaWrite(input, "record", slot.key, undefined, []) };
}

/**
 * While the rest of the record has to stay as it is, its notes for the next boot still change. The last boot's must go
 * before pods can run, and this boot's cannot wait.
 */
export function notesStep(facts: Facts, role: Role): Step {
  const { key, record } = facts.slot;
  if (role !== "maintain" || key === undefined || record === undefined) return {};
  const next = withNotes(record, facts);
  return same(next, record) ? {} : metaWrite(facts, "record", key, recordValue(next), []);
}

/** A record with no network is still stored on a node with a config, as it says whether that is new or a member. */
function isWorthStoring(record: NodeRecord, { aim, hasConfig }: StepInput): boolean {
  return !isNothing(record.wanted) || (aim.wants === "metadata" && (hasConfig || record.hasRunPods === true));
}

/** The record with what this boot has to tell the next one. */
function withNotes(record: NodeRecord, { inputs, snapshot, settings }: Facts): NodeRecord {
  const { lost, erased, warnings = [] } = inputs.concurrentWrites ?? {};
  // A warning that comes on the way down would be gone before anyone could read it.
  const hasLostChange =
    lost !== undefined || erased !== undefined || (isGoingDown(snapshot.stage) && warnings.length > 0);
  // A boot under report-only could not take the digests off the record before its pods run.
  const { mode } = withModeInForce(inputs.savedSettings ?? settings, record, false);
  const shutdown = record.member && !AIMS[mode].isDryRun ? inputs.atShutdown : undefined;
  return { ...record, shutdown, hasLostChange: hasLostChange || undefined };
}
