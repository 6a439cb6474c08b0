import assert from "node:assert/strict";
import { parseAllDocuments } from "yaml";
import { sha256 } from "../../agent/src/host/sha256.ts";
import { matchLinks } from "../../agent/src/match/match-links.ts";
import { describeRefusal } from "../../agent/src/model/result.ts";
import { DEFAULT_SETTINGS } from "../../agent/src/model/settings.ts";
import { nicsOf } from "../../agent/src/model/snapshot.ts";
import { parseMetadata } from "../../agent/src/parse/index.ts";
import { readConfig } from "../../agent/src/plan/config/config-text.ts";
import { planNode } from "../../agent/src/plan/desired/desired.ts";
import { LEDGER_NAME } from "../../agent/src/plan/ledger/ledger.ts";
import { chooseRecord, identify } from "../../agent/src/plan/observe/identity.ts";
import { ledgerOf } from "../../agent/src/plan/observe/machine.ts";
import { planConfig } from "../../agent/src/plan/plan-config.ts";
import { AIMS } from "../../agent/src/plan/roles.ts";
import { decodeValue } from "../../agent/src/sources/decode.ts";
import { DEFAULT_UUID } from "../fakes/machined/options.ts";

// What the planner's tests share: a machine with three NICs, and plans from text to text.

export const MACS = ["00:50:56:aa:00:01", "00:50:56:aa:00:02", "00:50:56:aa:00:03"];

export function nic(index, fields = {}) {
  const mac = MACS[index];
  const name = `eth${index}`;
  return { name, index: index + 2, type: "ether", kind: "", mac, permanentMac: mac, altNames: [], ...fields };
}

export const NICS = MACS.map((_, index) => nic(index, { driver: "vmxnet3" }));

export function accepted(result) {
  assert.ok(result.ok, result.ok ? "" : describeRefusal(result.refusal));
  return result.value;
}

/** The files of a NoCloud volume. `network` is the inside of a version 2 network-config. */
export function noCloud(network, hostname = "node-1") {
  return { "meta-data": `local-hostname: ${hostname}\n`, "network-config": `version: 2\n${network}\n` };
}

/** A static address with a gateway on the first NIC, and a name server. */
export function staticNetwork(address = "192.0.2.21/24", mac = MACS[0]) {
  const settings = `addresses: [${address}], gateway4: 192.0.2.1, nameservers: {addresses: [192.0.2.53]}`;
  return `ethernets: {id0: {match: {macaddress: "${mac}"}, ${settings}}}`;
}

function parsed(files) {
  const bytes = Object.fromEntries(Object.entries(files).map(([name, text]) => [name, Buffer.from(text)]));
  return accepted(parseMetadata({ kind: "cdrom", origin: "/dev/sr0", files: bytes }, decodeValue));
}

export function intentOf(files, links = NICS) {
  return accepted(matchLinks(parsed(files), nicsOf(links)));
}

/**
 * Plans for a new node with NICS, unless `given` says otherwise. Returns a Result. `addresses` are those that the node
 * has now: leases on the last NIC.
 */
export function tryPlan(text, { network, hostname, machine, settings, addresses = [], holdsVip, ...given } = {}) {
  const leases = addresses.map((ip) => ({ ip, family: ip.includes(":") ? 6 : 4, origin: "dhcp", link: "eth2" }));
  const input = {
    config: accepted(readConfig(text)),
    machine: { talosVersion: "v1.12.6", links: NICS, platformLinks: [], uuid: DEFAULT_UUID, sha256, ...machine },
    settings: { ...DEFAULT_SETTINGS, ...settings },
    intent: network === undefined ? undefined : parsed(noCloud(network, hostname)),
    isNew: true,
    hasJoined: false,
    live: { addresses: leases, defaultRoutes: [] },
    ...given,
  };
  const { remembered, stored, isNew, hasJoined } = input;
  const found = chooseRecord({ remembered, stored, ledger: ledgerOf(input.config) }, input.machine);
  const origin = isNew ? "outside" : "state";
  const identity = identify(found, { ...input, hasConfig: true, origin, offeredName: input.intent?.hostname });
  const joined = { standing: "member", member: { nodeIps: [] } };
  const record = { ...identity.record, ...(hasJoined && joined) };
  const node = planNode({
    ...input,
    isFirstConfig: isNew,
    leases: [],
    aim: AIMS[input.settings.mode],
    identity: { ...identity, record },
  });
  const change = node.ok ? planConfig(node.value, { ...input, holdsVip }) : node;
  if (!change.ok) return change;
  const { planned, warnings, mismatch } = node.value;
  assert.equal(mismatch, undefined);
  return {
    ok: true,
    value: {
      ...change.value,
      node: node.value,
      leftOut: planned.leftOut,
      warnings: [...warnings, ...change.value.warnings].map(({ text }) => text),
    },
  };
}

/** The plan, with the config after it as `text` and taken apart. */
export function plan(text, given) {
  const planned = accepted(tryPlan(text, given));
  const after = planned.next?.text ?? text;
  return { ...planned, text: after, ...partsOf(after) };
}

/** A config as an ordinary YAML 1.1 reader sees it, without the ledger. */
export function partsOf(text) {
  const values = parseAllDocuments(text, { version: "1.1" }).map((document) => document.toJS({ maxAliasCount: -1 }));
  const main = values.find((value) => value?.machine);
  const documents = values.filter((value) => value?.kind && value.name !== LEDGER_NAME);
  const ofKind = (wanted) =>
    documents.filter(({ kind }) => kind === wanted).map(({ apiVersion: _version, kind: _kind, ...fields }) => fields);
  return { main, documents, ofKind, network: main.machine.network, entries: main.machine.network?.interfaces ?? [] };
}

/** Fails unless every line of `before` is in `after`, in order, but for those that match `changed`. */
export function assertLinesKept(before, after, changed = /^auto: stable|network: \{\}/) {
  const lines = after.split(/\r?\n/);
  let at = 0;
  for (const line of before.split(/\r?\n/).filter((line) => line !== "" && !changed.test(line))) {
    at = lines.indexOf(line, at) + 1;
    assert.ok(at > 0, `the line ${JSON.stringify(line)} was lost`);
  }
}
