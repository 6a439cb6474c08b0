import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { parseDocument, stringify, visit } from "yaml";
import { caseFiles } from "../../../test/rigs/drives.ts";
import { eth0With, interpret, KEY_TABLES as keys, meaningOf, refusalOf } from "../../../test/rigs/metadata.ts";
import { NICS } from "../../../test/rigs/planning.ts";
import { parseCidr, parseIp } from "../model/address.ts";
import { isLinkName } from "../model/link-name.ts";
import { describeRefusal } from "../model/result.ts";
import { decodeValue } from "../sources/decode.ts";
import { parseLinks } from "./links.ts";

const OPTIONS = { numRuns: Number(process.env.RUNS ?? 500), seed: Number(process.env.SEED ?? 1) };

const CASE_TEXTS = readdirSync(new URL("../../../test/fixtures/cases", import.meta.url))
  .filter((name) => !/^error-|\.md$/.test(name))
  .flatMap((name) => Object.entries(caseFiles(name)).filter(([file]) => /^(?:metadata$|network)/.test(file)))
  .map(([, bytes]) => Buffer.from(decodeValue(bytes, undefined, "", 2 ** 20).value).toString());

const INTERFACES = `auto eth0\niface eth0 inet manual\n  bond-master bond0\niface bond0 inet dhcp\n  bond-mode 4
iface bond0.7 inet6 static\n  address 2001:db8::a/64\n  gateway fe80::1\n  dns-search a.example\n`;
const OVF = `<?xml version="1.0"?>\n<Environment>\n<PropertySection>\n<!-- c -->\n<Property oe:key="hostname" oe:value="a&#45;b"/>
<Property oe:key="network-config" oe:value="${btoa(eth0With("dhcp4: true"))}"/>\n</PropertySection>\n</Environment>\n`;
const USER_DATA = `Content-Type: multipart/mixed; boundary="B"\n\n--B\nContent-Type: text/cloud-config\n\nhostname: a\n--B--\n`;
const LINKS = `{\n"metadata": {"id": "eth0"},\n"spec": {"index": 2, "hardwareAddr": "52:54:00:00:00:01", "altNames": ["a"]}\n}\n`;

const WORDS = [
  ...[
    "eth0",
    "eth1",
    "bond0",
    "lo",
    "id0",
    "*",
    "e[",
    "default",
    "disabled",
    "true",
    "no",
    "0",
    "1",
    "254",
    "4294967296",
  ],
  ...["-1", "192.0.2.1", "192.0.2.9/24", "0.0.0.0/0", "::", "::/0", "fe80::1", "::ffff:1.2.3.4/96", "255.255.255.0"],
  ...["physical", "bond", "vlan", "bridge", "route", "static", "ipv6", NICS[0].mac, "", "__proto__", "constructor"],
  "a\nb\u001b[2J\u202e",
];
const KEYS = [...new Set(Object.values(keys).flatMap((table) => table.read ?? table))];
const MARKS = [..."\n\t\r\0 :-,[]{}\"'#&*!|>%\\<=/\u2028", "\n---\n", "<<: ", "&a ", "*a", "? ", "!!binary "];

/** Cuts, copies and inserts text. */
const damaged = (texts) =>
  fc
    .tuple(
      fc.constantFrom(...texts),
      fc.array(fc.tuple(fc.nat(), fc.nat(12), fc.oneof(fc.constantFrom(...MARKS, ...WORDS), fc.nat())), {
        minLength: 1,
        maxLength: 4,
      }),
    )
    .map(([start, edits]) =>
      edits.reduce((text, [place, cut, added]) => {
        const at = place % text.length;
        const inserted = typeof added === "string" ? added : text.slice(added % text.length).slice(0, 40);
        return text.slice(0, at) + inserted + text.slice(at + cut);
      }, start),
    );

const word = fc.constantFrom(...WORDS);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    { arbitrary: word, weight: 4 },
    fc.array(tie("value"), { maxLength: 2 }),
    fc.dictionary(fc.constantFrom(...KEYS, ...WORDS), tie("value"), { maxKeys: 3 }),
  ),
}));

/** Valid YAML in which keys are added and values replaced, which reaches past the syntax. */
const reshaped = fc
  .tuple(
    fc.constantFrom(...CASE_TEXTS),
    fc.array(fc.tuple(fc.nat(), fc.option(fc.constantFrom(...KEYS), { freq: 2 }), value), {
      minLength: 1,
      maxLength: 3,
    }),
  )
  .map(([text, edits]) => {
    const document = parseDocument(text, { schema: "failsafe", uniqueKeys: false });
    const pairs = [];
    visit(document, { Pair: (_, pair, path) => void pairs.push([pair, path.at(-1)]) });
    for (const [place, key, content] of edits) {
      const [pair, map] = pairs[place % pairs.length];
      if (key !== null) map.set(key, document.createNode(content));
      else if (!/&/.test(stringify(pair.value ?? "", { verifyAliasOrder: false })))
        pair.value = document.createNode(content);
    }
    return document.toString({ verifyAliasOrder: false });
  });

function assertSound({ hostname = "a", network: { links = [], nameservers = [] } = {}, warnings }) {
  assert.match(hostname, /^[\w.-]{1,253}$/);
  assert.match(warnings.join(), /^[ -~]*$/);
  for (const server of nameservers) assert.equal(parseIp(server), server);
  const names = new Set(links.map(({ name }) => name));
  assert.equal(names.size, links.length);
  for (const link of links) {
    assert.ok(link.kind === "ethernet" || link.kind === "vlan" || isLinkName(link.name), link.name);
    for (const lower of [link.members ?? link.parent ?? []].flat()) assert.ok(names.has(lower), lower);
    for (const cidr of [...link.addresses, ...link.routes.map(({ to }) => to)]) assert.equal(parseCidr(cidr), cidr);
    for (const { to, via = to } of link.routes) assert.equal(via.includes(":"), to.includes(":"));
  }
}

for (const [name, texts, read, check = assertSound] of [
  ["damaged YAML and JSON", damaged(CASE_TEXTS), interpret],
  ["reshaped documents", reshaped, interpret],
  ["reshaped documents on a machine", reshaped, (text) => interpret(text, NICS)],
  ["damaged interfaces files", damaged([INTERFACES]), interpret],
  ["damaged OVF environments", damaged([OVF]), interpret],
  ["damaged user data", damaged([USER_DATA, "#cloud-config\nfqdn: a.example\n"]), interpret],
  [
    "damaged links files",
    damaged([LINKS + LINKS.replace("eth0", "eth1")]),
    (text) => parseLinks(Buffer.from(text), "in"),
    (links) => assert.ok(links.every(({ mac }) => mac === undefined || mac.length === 17)),
  ],
]) {
  test(`${name} give a sound meaning, or a refusal of one printable line`, () => {
    const outcomes = new Set();
    const property = fc.property(texts, (text) => {
      const result = read(text);
      outcomes.add(result.ok);
      if (result.ok) check(result.value);
      else assert.match(describeRefusal(result.refusal), /^in[ -~]{1,600}$/);
    });
    fc.assert(property, OPTIONS);
    assert.equal(outcomes.size, 2);
  });
}

test("input at a limit is accepted, and one more is refused", () => {
  const times = (count, item) => Array.from({ length: count }, (_, n) => item(n)).join("");
  const extra = (text) => `local-hostname: a\nx: ${text}`;
  for (const [limit, most, input] of [
    ["1 MiB", 2 ** 20, (size) => extra("#").padEnd(size, "#")],
    ["64 levels", 64, (levels) => extra("[".repeat(levels - 1) + "]".repeat(levels - 1))],
    [
      "100,000 YAML nodes",
      100_000,
      (nodes) => extra(`\n${"- [a: b, {c: d,}]\n".repeat(14_000)}${"- a\n".repeat(nodes - 98_005)}`),
    ],
    ["1,024 links", 1024, (links) => `ethernets:\n${times(links, (n) => `  e${n}: {}\n`)}`],
    [
      "10,000 routes",
      10_000,
      (routes) => eth0With(`routes: [${times(routes, (n) => `{to: "1::${n.toString(16)}"},`)}]`),
    ],
  ]) {
    assert.ok(meaningOf(input(most)), limit);
    assert.ok(refusalOf(input(most + 1)).includes(`limit of ${limit}`), limit);
  }
});
