import assert from "node:assert/strict";
import { test } from "node:test";
import { startChannel } from "../../../../test/fakes/vmware/channel.ts";
import { DEFAULT_SETTINGS } from "../../model/settings.ts";

const REDACT = { settings: { ...DEFAULT_SETTINGS, redact: true } };
const KEYS = ["metadata", "talos.config", "userdata", "vendordata"];
const guestinfo = Object.fromEntries(KEYS.map((key) => [key, "c2VjcmV0"]));

for (const [name, view, blanked] of [
  ["REDACT", REDACT, ["talos.config", "userdata"]],
  ["REDACT while booting", { ...REDACT, stage: "booting" }, []],
  ["REDACT in maintenance mode", { ...REDACT, stage: "maintenance" }, []],
  ["metadata that names vendordata", { redact: ["vendordata"] }, ["vendordata"]],
  ["metadata that names itself or any other key", { redact: ["metadata", "ip", "ovfEnv"] }, []],
  ["metadata in report-only mode", { redact: KEYS, settings: { ...DEFAULT_SETTINGS, mode: "report-only" } }, []],
]) {
  test(`${name} blanks [${blanked}]`, async (t) => {
    const { host } = await startChannel(t, { guestinfo }, view);
    assert.deepEqual(
      KEYS.map((key) => host.get(key)),
      KEYS.map((key) => (blanked.includes(key) ? "\n" : guestinfo[key])),
    );
  });
}

test("a key that is unset is not made, and one that is blank earns no warning", async (t) => {
  const { host } = await startChannel(t, {}, REDACT);
  assert.equal(host.get("userdata"), undefined);
  const { shown } = await startChannel(t, { guestinfo: { userdata: "---\n", "talos.config": "\n" } });
  assert.deepEqual(shown.warnings, []);
});

test("a config that cannot be blanked is warned of", async (t) => {
  const ovfEnv = '<Environment><Property oe:key="talos.config" oe:value="c2VjcmV0"/></Environment>';
  const inOvf = await startChannel(t, { guestinfo: { ovfEnv } }, REDACT);
  assert.match(inOvf.shown.warnings.join(), /^any pod can read .* guestinfo.ovfEnv, which is never blanked$/);
  const locked = await startChannel(t, { guestinfo, refuse: ["info-set guestinfo.talos.config"] }, REDACT);
  assert.match(locked.shown.warnings.join(), /^the host kept guestinfo.talos.config, so any pod can read it$/);
  assert.equal(locked.host.get("userdata"), "\n");
});
