import "../../rigs/loopback.ts";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { NOTICE_CODES, notice } from "../../../agent/src/model/notices.ts";
import { listNotices } from "../../../agent/src/report/list-notices.ts";
import { TOP } from "../../../build/project.ts";
import { buriedByCaphv } from "../../fakes/caphv.ts";
import { baseConfig, settingsDocument } from "../../fakes/machined/configs.ts";
import { AGENT_BINARY } from "../../rigs/agent.ts";
import { DISC, startWithDisc } from "../../rigs/node-with-disc.ts";
import { attempt } from "../../rigs/scratch.ts";

test("the troubleshooting page explains every code, as a warning or as a note, and no other", () => {
  const page = readFileSync(join(TOP, "docs/troubleshooting.md"), "utf8");
  const explained = ["Warning", "Note"].flatMap((kind) => {
    const table = page.split("\n\n").find((block) => block.startsWith(`| ${kind} |`));
    return [...table.matchAll(/^\| `(.+?)` \| .{20,} \|$/gm)].map(([, code]) => [code, kind.toLowerCase()]);
  });
  assert.deepEqual(Object.fromEntries(explained), NOTICE_CODES);
});

test("a warning and a note have their codes in the status, its text and the log", async (t) => {
  const config = baseConfig({ documents: [settingsDocument("GUEST_AGENT_FREEZE=yes")] });
  const network = "version: 2\nethernets: {eth0: {addresses: [192.0.2.21/24], accept-ra: false}}\n";
  const { agent, root } = await startWithDisc(t, { config }, { ...DISC, "network-config": network });
  const status = await agent.waitForStatus("applied");
  assert.deepEqual([status.warningCodes, status.noteCodes], [["bad-setting"], ["accept-ra"]]);
  assert.match(`${status.warnings}\n${status.notes}`, /^GUEST_AGENT_FREEZE .*\neth0: accept-ra: false has no effect/);
  const text = attempt([AGENT_BINARY, "status", "--root", root.path]).stdout;
  assert.match(text, /^warning: +GUEST_AGENT_FREEZE .* \[bad-setting\]\nnote: +eth0: .* \[accept-ra\]$/m);
  await agent.waitFor("the note in the log", () => /^info eth0: .* code=accept-ra$/m.test(agent.log));
  assert.match(agent.log, /^warn GUEST_AGENT_FREEZE .* code=bad-setting$/m);
});

test("a flood of one warning hides no other code", () => {
  const flood = Array.from({ length: 100 }, (_, n) => notice("metadata-ignored", `key ${n}`));
  const { warnings, warningCodes } = listNotices([...flood, ...flood, notice("config-fight", "a fight")]);
  assert.deepEqual([warnings.length, warningCodes.slice(-3)], [42, ["metadata-ignored", "config-fight", "too-many"]]);
});

test("CAPHV's dropped documents are a warning only while the config refers to one", async (t) => {
  const mount = "        extraMounts: [{source: /var/mnt/data/a, destination: /var/mnt/data, type: bind}]\n";
  const config = baseConfig().replace("    kubelet:\n", `$&${mount}`);
  const { agent, node } = await startWithDisc(t, {}, { ...DISC, "user-data": buriedByCaphv(config) });
  const status = await agent.waitForStatus(({ warningCodes }) => warningCodes.length > 0);
  assert.deepEqual(status.warningCodes, ["document-dropped"]);
  assert.match(status.warnings[0], /"\/var\/mnt\/data"/);
  await agent.waitForStatus("applied");
  node.applyAsUser(`${node.config}---\napiVersion: v1alpha1\nkind: UserVolumeConfig\nname: data\n`);
  const mended = await agent.waitForStatus(({ warningCodes }) => warningCodes.length === 0);
  assert.deepEqual(mended.noteCodes, ["config-recovered"]);
});

test("documents that follow a #cloud-config one are a warning, and the first config's entries are logged", async (t) => {
  const userData = `${buriedByCaphv(baseConfig())}---\n${settingsDocument("GUEST_AGENT_REPORT_VIP=true")}`;
  const { agent } = await startWithDisc(t, { platform: "metal" }, { ...DISC, "user-data": userData });
  await agent.waitForStatus(({ warningCodes }) => warningCodes.includes("document-dropped"));
  await agent.waitFor("the trail", () => /^info adding the host name node-1: .* to=config$/m.test(agent.log));
});
