import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { found, refusal, scratchSources } from "../../../test/rigs/sources.ts";
import { AgentError } from "../model/error.ts";

const YAML = `instance-id: vm-1\nlocal-hostname: nöde-1\n${"# a line that makes the encoded value wrap\n".repeat(4)}`;
const JSON_TEXT = '{"local-hostname": "node-1"}';
const base64 = (value) => Buffer.from(value).toString("base64");
const PACKED = base64(gzipSync(YAML));
const wrapped = (text, by) => text.replace(/.{64}/g, `$&${by}`);

const SAME = [
  ["no encoding", YAML, undefined],
  ["an empty encoding", YAML, ""],
  ["the blank encoding that cloud-init leaves", YAML, " "],
  ["the encoding none", YAML, "none"],
  ["an unknown encoding on plain text, as in cloud-init", YAML, "yaml"],
  ["base64", base64(YAML), "base64"],
  ["b64", base64(YAML), "b64"],
  ["gzip+base64", PACKED, "gzip+base64"],
  ["gz+b64", PACKED, "gz+b64"],
  ["another letter case and stray spaces", PACKED, " GZIP + Base64\r\n"],
  ["a quoted encoding and value", `"${base64(YAML)}"`, '"base64"'],
  ["gzip that is declared as base64", PACKED, "base64"],
  ["wrapped lines", `${wrapped(base64(YAML), "\n")}\n`, "base64"],
  ["lines wrapped with CRLF", wrapped(PACKED, "\r\n"), "gzip+base64"],
  ["lines that a shell joined with spaces", wrapped(base64(YAML), " "), undefined],
  ["the URL-safe alphabet", gzipSync(YAML).toString("base64url"), "gzip+base64"],
  ["base64 without the encoding key", base64(YAML), undefined],
  ["gzip+base64 without the encoding key", PACKED, undefined],
  ["base64 saved as UTF-16", Buffer.from(`\ufeff${base64(YAML)}\r\n`, "utf16le"), "base64"],
  ["base64 behind a byte order mark", `\ufeff${base64(YAML)}`, undefined],
];
for (const [name, value, encoding] of SAME) {
  test(`guestinfo reads ${name}`, async (t) => {
    const { guestinfo, look } = scratchSources(t);
    Object.assign(guestinfo, { metadata: value, "metadata.encoding": encoding });
    assert.deepEqual(found(await look()), {
      kind: "guestinfo",
      origin: "guestinfo.metadata",
      files: { metadata: YAML },
    });
  });
}

const REFUSED = [
  ["plain text declared as base64", YAML, "base64", /not base64: character 12 .* remove its encoding key/],
  ["base64 declared as gzip", base64(JSON_TEXT), "gzip+base64", /the data is not gzip; use base64/],
  ["base64 under an unknown encoding", base64(YAML), "base46", /unknown encoding "base46"/],
  ["base64 that was cut short", base64(YAML).slice(0, 41), "base64", /cut short/],
  ["two base64 values in one", base64("a: 1") + base64("b: 2"), "base64", /goes on after its padding/],
  ["gzip that was cut short", PACKED.slice(0, 60), "gzip+base64", /gzip data is incomplete/],
  ["gzip with a wrong checksum", base64(gzipSync(YAML).fill(0, gzipSync(YAML).length - 8)), "gz+b64", /damaged/],
  ["a plain value past the limit", `a: ${"b".repeat(2 ** 20)}`, undefined, /limit of 1 MiB/],
  ["base64 past the limit", base64("a".repeat(2 ** 20 + 1)), "base64", /limit of 1 MiB/],
  ["gzip that expands past the limit", base64(gzipSync("a".repeat(2 ** 20 + 1))), undefined, /limit of 1 MiB/],
];
for (const [name, value, encoding, reason] of REFUSED) {
  test(`guestinfo refuses ${name}`, async (t) => {
    const { guestinfo, look } = scratchSources(t);
    Object.assign(guestinfo, { metadata: value, "metadata.encoding": encoding });
    const text = refusal(await look());
    assert.match(text, /^guestinfo\.metadata: /);
    assert.match(text, reason);
  });
}

test("a value of exactly the limit is read", async (t) => {
  const { guestinfo, look } = scratchSources(t);
  guestinfo.metadata = base64(gzipSync("a".repeat(2 ** 20)));
  assert.equal(found(await look()).files.metadata.length, 2 ** 20);
});

test("blank values, and a machine config alone, are no metadata", async (t) => {
  const { guestinfo, look } = scratchSources(t);
  guestinfo.userdata = base64("version: v1alpha1\nmachine: {}\n");
  for (const blank of [undefined, "", " \r\n", "---", "---\n"]) {
    guestinfo.metadata = blank;
    assert.deepEqual(await look(), { outcome: "absent" });
  }
});

test("damaged user data costs the metadata only if it is a #cloud-config, and is never quoted", async (t) => {
  const { guestinfo, look } = scratchSources(t);
  Object.assign(guestinfo, { metadata: JSON_TEXT, userdata: "token: secret", "userdata.encoding": "base64" });
  const { files, warnings } = found(await look());
  assert.deepEqual(files, { metadata: JSON_TEXT });
  assert.match(warnings.join(), /^user data is ignored: guestinfo\.userdata: it is not base64(?!.*secret)/);
  guestinfo.userdata = "#cloud-config\ntoken: secret";
  assert.match(refusal(await look()), /^guestinfo\.userdata: it is not base64(?!.*secret)/);
});

test("a channel that fails is unreadable, not absent", async (t) => {
  const { guestinfo, look } = scratchSources(t);
  guestinfo.metadata = new AgentError("unavailable", "no reply");
  assert.deepEqual(await look(), { outcome: "unreadable", cause: "guestinfo.metadata: no reply" });
});

test("the OVF environment counts only if a property in it is metadata", async (t) => {
  const { guestinfo, look } = scratchSources(t);
  const environment = (key, value) =>
    `<Environment><PropertySection><Property oe:key="${key}" oe:value="${value}"/></PropertySection></Environment>`;
  for (const xml of [environment("talos.config", base64(YAML)), environment("guestinfo.metadata", "")]) {
    guestinfo.ovfEnv = xml;
    assert.deepEqual(await look(), { outcome: "absent" });
  }
  guestinfo.ovfEnv = environment("guestinfo.metadata", base64(YAML));
  const files = { "ovf-env.xml": guestinfo.ovfEnv };
  assert.deepEqual(found(await look()), { kind: "ovf", origin: "guestinfo.ovfEnv", files });
});
