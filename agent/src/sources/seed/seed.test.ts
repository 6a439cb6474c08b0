import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { DEFAULT_UUID } from "../../../../test/fakes/machined/options.ts";
import { startSeedServer } from "../../../../test/fakes/seed-server.ts";
import { found, refusal, SERIAL, scratchSources } from "../../../../test/rigs/sources.ts";
import { download } from "./download.ts";

const FILES = { "meta-data": "local-hostname: node-1\n", "network-config": "version: 2\n" };
const at = (prefix, suffix = "") =>
  Object.fromEntries(Object.entries(FILES).map(([name, text]) => [prefix + name + suffix, text]));
const answer = (status, headers?) => (_, response) => response.writeHead(status, headers).end();

async function lookAt(t, pages, seed = (origin) => `${origin}/`, nameservers?) {
  const server = await startSeedServer(t, pages);
  const { root, look } = scratchSources(t, nameservers);
  root.write(SERIAL, `ds=nocloud;s=${seed(server.origin)}\n`);
  return { server, root, look };
}

const SEEDS = [
  ["a folder", "/vm/", at("/vm/")],
  ["a folder without its slash", "/vm", at("/vm/")],
  ["%s for the name", "/%s.yaml?token=1", at("/", ".yaml?token=1")],
  ["a query that ends in the name", "/get?file=", at("/get?file=")],
  ["a DMI field", "/__dmi.system-uuid__/", at(`/${DEFAULT_UUID}/`)],
  ["a redirect", "/", { ...at("/"), "/meta-data": answer(302, { location: "/b/meta-data" }), ...at("/b/") }],
  ["a gzipped file", "/", { ...at("/"), "/network-config": gzipSync(FILES["network-config"]) }],
  ["an object store's 403 for a missing file", "/", { ...at("/"), "/user-data": answer(403) }],
];
for (const [name, path, pages] of SEEDS) {
  test(`a seed with ${name}`, async (t) => {
    const { server, look } = await lookAt(t, pages, (origin) => origin + path);
    assert.deepEqual(found(await look()), { kind: "smbios", origin: `SMBIOS serial (${server.origin})`, files: FILES });
  });
}

const cutShort = (_, response) =>
  response.writeHead(200, { "content-length": 99 }).write("a", () => response.destroy());
const toFtp = ({ headers }, response) => response.writeHead(302, { location: `ftp://${headers.host}/` }).end();
const FAILURES = [
  ["no meta-data", { "/meta-data": answer(404) }, "the server answered HTTP 404 for meta-data"],
  ["a server error", { "/network-config": answer(503) }, "the server answered HTTP 503"],
  ["half a file", { "/network-config": cutShort }, "the request failed: ECONNRESET"],
  ["a redirect loop", { "/meta-data": answer(307, { location: "/meta-data" }) }, "more than the limit of 5 redirects"],
  ["a redirect to FTP", { "/meta-data": toFtp }, "to no HTTP address"],
];
for (const [name, pages, cause] of FAILURES) {
  test(`a seed with ${name} is unreadable until that is mended`, async (t) => {
    const served = { ...at("/"), ...pages };
    const { look } = await lookAt(t, served);
    const failure = await look();
    assert.ok(failure.outcome === "unreadable" && failure.cause.endsWith(cause), JSON.stringify(failure));
    Object.assign(served, at("/"));
    assert.deepEqual(found(await look()).files, FILES);
  });
}

test("a seed that was read is not asked again at the next look", async (t) => {
  const { server, look } = await lookAt(t, at("/"));
  assert.deepEqual(await look(), await look());
  assert.deepEqual(
    server.requests.map(({ url }) => url),
    ["/meta-data", "/network-config", "/user-data"],
  );
});

test("credentials go to their own server alone, and into no message", async (t) => {
  const other = await startSeedServer(t, at("/"));
  const pages = { "/secret/meta-data": answer(302, { location: `${other.origin}/meta-data` }) };
  const { server, look } = await lookAt(t, pages, (origin) => `${origin.replace("//", "//me:secret@")}/secret/`);
  assert.equal(found(await look()).origin, `SMBIOS serial (${server.origin})`);
  assert.equal(server.requests[0].headers.authorization, `Basic ${btoa("me:secret")}`);
  assert.equal(other.requests[0].headers.authorization, undefined);
});

test("a server that stalls is given up", async (t) => {
  const { origin } = await startSeedServer(t, { "/": (_, response) => response.write("a") });
  const options = { maxBytes: 10, timeoutMs: 50, nameservers: [] };
  await assert.rejects(download(new URL(origin), options, t.signal), /no full answer within 0.05 s/);
});

test("a host name is resolved by the node's name server", async (t) => {
  const dns = createSocket("udp4").bind(0, "127.0.0.1");
  t.after(() => dns.close());
  dns.on("message", (query, { port, address }) => {
    const question = query.subarray(0, query.indexOf(0, 12) + 5);
    const isA = question.at(-3) === 1;
    const reply = Buffer.concat([question, Buffer.from(isA ? "c00c000100010000003c00047f000001" : "", "hex")]);
    reply.write(`81800001000${Number(isA)}00000000`, 2, "hex");
    dns.send(reply, port, address);
  });
  await once(dns, "listening");
  const named = (origin) => origin.replace("127.0.0.1", "seed.test");
  const withServer = await lookAt(t, at("/"), named, [`127.0.0.1:${dns.address().port}`]);
  assert.deepEqual(found(await withServer.look()).files, FILES);
  const without = await lookAt(t, at("/"), named);
  assert.match((await without.look()).cause, /cannot resolve seed\.test: the node has no name server yet/);
});

test("network-config= does not wait for the seed that it leads to, and then beats the seed's", async (t) => {
  const pages = {};
  const server = await startSeedServer(t, pages);
  const { root, look } = scratchSources(t);
  const value = gzipSync("version: 1\n").toString("base64");
  root.write("proc/cmdline", `ds=nocloud;s=${server.origin}/ network-config=${value}\n`);
  const early = found(await look());
  assert.deepEqual(early.files, { "network-config": "version: 1\n" });
  assert.match(early.warnings.join(), /the seed is not read yet: the server answered HTTP 404/);
  Object.assign(pages, at("/"));
  assert.deepEqual(found(await look()).files, { ...FILES, "network-config": "version: 1\n" });
});

test("a line that cannot be used is refused", async (t) => {
  const { server, root, look } = await lookAt(t, {}, () => "");
  const reasons = {
    "ds=nocloud;s=file:///seed/": /^kernel command line: s= must be an http/,
    [`ds=nocloud;s=${server.origin}/__dmi.colour__/`]: /unknown DMI field "colour"/,
    "network-config={version:2}": /^kernel command line: network-config=: it is not base64/,
  };
  for (const [line, reason] of Object.entries(reasons)) {
    root.write("proc/cmdline", line);
    assert.match(refusal(await look()), reason);
  }
  root.write("proc/cmdline", "network-config=disabled");
  assert.deepEqual(found(await look()).files, { "network-config": "config: disabled\n" });
});
