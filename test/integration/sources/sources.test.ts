import "../../rigs/loopback.ts";
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { selfSignedCertificate } from "../../fakes/machined/certificate.ts";
import { baseConfig } from "../../fakes/machined/configs.ts";
import { DEFAULT_MAC } from "../../fakes/machined/options.ts";
import { startSeedServer } from "../../fakes/seed-server.ts";
import { startVmwareHost } from "../../fakes/vmware/host.ts";
import { makeIso } from "../../generators/iso.ts";
import {
  OVERSIZED_BURIED_CONFIGS,
  OVERSIZED_SOURCES,
  OVERSIZED_USER_DATA,
} from "../../generators/oversized-sources.ts";
import { startRig } from "../../rigs/agent.ts";
import { insert } from "../../rigs/drives.ts";
import { SERIAL } from "../../rigs/sources.ts";

const ADDRESS = "192.0.2.20/24";
const NETWORK = `version: 2\nethernets:\n  eth0:\n    addresses: [${ADDRESS}]\n`;
const PAGES = { "/meta-data": "local-hostname: node-1\n", "/network-config": NETWORK };

async function assertApplied(agent, node, source) {
  assert.equal((await agent.waitForStatus("applied")).source, source);
  assert.deepEqual([node.addresses("eth0"), node.hostname], [[ADDRESS], "node-1"]);
}

test("a seed on the kernel command line is tried until its server answers", async (t) => {
  const { root, node, startAgent } = await startRig({ config: baseConfig() }, t);
  const pages = {};
  const { origin } = await startSeedServer(t, pages);
  root.write("proc/cmdline", `talos.platform=nocloud ds=nocloud-net;s=${origin}/\n`);
  const agent = startAgent();
  await agent.waitForStatus(({ cause }) => cause.includes("HTTP 404 for meta-data"));
  Object.assign(pages, PAGES);
  await assertApplied(agent, node, `kernel command line (${origin})`);
});

test("an HTTPS seed is read only from a server that is trusted, and never over plain HTTP", async (t) => {
  const { root, node, startAgent } = await startRig({ config: baseConfig() }, t);
  const tls = selfSignedCertificate();
  const plain = await startSeedServer(t, PAGES);
  const downgrade = (_, response) => response.writeHead(302, { location: `${plain.origin}/meta-data` }).end();
  const pages = { ...PAGES, "/meta-data": downgrade };
  const { origin, requests } = await startSeedServer(t, pages, tls);
  root.write(SERIAL, `ds=nocloud;s=${origin}/\n`);
  const wary = startAgent();
  await wary.waitForStatus(({ cause }) => cause.includes("DEPTH_ZERO_SELF_SIGNED_CERT"));
  assert.equal(requests.length, 0);

  await wary.stop();
  root.write("ca.pem", tls.certificate);
  const agent = startAgent({ env: { NODE_EXTRA_CA_CERTS: join(root.path, "ca.pem") } });
  await agent.waitForStatus(({ cause }) => cause.includes("a redirect leads away from HTTPS"));
  assert.equal(plain.requests.length, 0);
  Object.assign(pages, PAGES);
  await assertApplied(agent, node, `SMBIOS serial (${origin})`);
});

/** A proxy that takes every request to the server at `origin`, whatever host it names. */
async function startProxy(t, origin) {
  const [asked, sockets] = [[], []];
  const note = ({ method, url, headers }) => asked.push(`${method} ${url} ${headers["proxy-authorization"]}`);
  const proxy = createServer((request, response) => {
    note(request);
    const page = PAGES[new URL(request.url).pathname];
    response.writeHead(page ? 200 : 404).end(page);
  }).on("connect", (request, client) => {
    note(request);
    const server = connect(new URL(origin).port, "127.0.0.1", () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    for (const socket of [client, server]) sockets.push(socket.on("error", () => {}));
    client.pipe(server).pipe(client);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    proxy.close().closeAllConnections();
    for (const socket of sockets) socket.destroy();
  });
  return { asked, address: `127.0.0.1:${proxy.address().port}` };
}

/** A node whose name server is on loopback, so that no name is looked up elsewhere. */
const seedRig = (t, options) =>
  startRig({ config: baseConfig(options), platformNetwork: { nameservers: ["127.0.0.1"] } }, t);

test("a seed is fetched through the proxy of the service's environment", async (t) => {
  const { root, node, startAgent } = await seedRig(t);
  const { asked, address } = await startProxy(t);
  root.write(SERIAL, "ds=nocloud;s=http://seed.test/\n");
  const agent = startAgent({ env: { HTTP_PROXY: `http://me:p%40ss@${address}`, NO_PROXY: "other.test" } });
  await assertApplied(agent, node, "SMBIOS serial (http://seed.test)");
  assert.equal(asked[0], `GET http://seed.test/meta-data Basic ${btoa("me:p@ss")}`);
});

test("an HTTPS seed takes its proxy and its trusted root from the machine config", async (t) => {
  const tls = selfSignedCertificate("seed.test");
  const { asked, address } = await startProxy(t, (await startSeedServer(t, PAGES, tls)).origin);
  const roots = { apiVersion: "v1alpha1", kind: "TrustedRootsConfig", name: "lab", certificates: tls.certificate };
  const { root, node, startAgent } = await seedRig(t);
  node.patchAsUser({ machine: { env: { HTTPS_PROXY: address, NO_PROXY: "other.test" } } }, "staged");
  node.boot();
  root.write(SERIAL, "ds=nocloud;s=https://seed.test/\n");
  const agent = startAgent();
  await agent.waitForStatus(({ cause }) => cause.includes("DEPTH_ZERO_SELF_SIGNED_CERT"));
  node.patchAsUser(roots);
  await agent.waitFor("the address", () => node.addresses().includes(ADDRESS));
  assert.equal(asked[0], "CONNECT seed.test:443 undefined");
});

test("an HTTPS seed is trusted by Talos's own list of roots", async (t) => {
  const { root, node, startAgent } = await seedRig(t);
  const tls = selfSignedCertificate();
  const { origin } = await startSeedServer(t, PAGES, tls);
  root.write("host/proc/1/root/etc/ssl/certs/ca-certificates.crt", tls.certificate);
  root.write(SERIAL, `ds=nocloud;s=${origin}/\n`);
  await assertApplied(startAgent(), node, `SMBIOS serial (${origin})`);
});

for (const label of ["OVF ENV", "cidata"]) {
  test(`an OVF environment on a CD labelled ${label} is applied as the CD's`, async (t) => {
    const { root, node, startAgent } = await startRig({ config: baseConfig() }, t);
    const properties = `<Property key="hostname" value="node-1"/><Property key="ipaddress" value="${ADDRESS}"/>`;
    const files = { "ovf-env.xml": `<Environment><PropertySection>${properties}</PropertySection></Environment>` };
    insert(root, makeIso(files, label));
    await assertApplied(startAgent({ env: { GUEST_AGENT_SOURCES: "cdrom" } }), node, "/dev/sr0");
  });
}

test("Proxmox's config drive is applied when it arrives late", async (t) => {
  const { root, node, startAgent } = await startRig({ config: baseConfig() }, t);
  const agent = startAgent();
  await agent.waitForStatus("nothing-to-do");
  const files = {
    "openstack/latest/meta_data.json": '{"uuid": "1", "network_config": { "content_path": "/content/0000" }}',
    "openstack/latest/user_data": "#cloud-config\nhostname: node-1\n",
    "openstack/content/0000": "auto eth0\niface eth0 inet static\n  address 192.0.2.20\n  netmask 255.255.255.0\n",
  };
  insert(root, makeIso(files, "config-2"));
  await assertApplied(agent, node, "/dev/sr0");
});

test("the OVF environment is applied", async (t) => {
  const { node, startAgent } = await startRig({ config: baseConfig(), platform: "vmware" }, t);
  const network = NETWORK.replace("eth0:", `id0:\n    match: {macaddress: "${DEFAULT_MAC}"}`);
  const ovfEnv = `<?xml version="1.0" encoding="UTF-8"?>
<Environment xmlns="http://schemas.dmtf.org/ovf/environment/1" xmlns:oe="http://schemas.dmtf.org/ovf/environment/1">
   <PropertySection>
         <Property oe:key="hostname" oe:value="node-1"/>
         <Property oe:key="network-config" oe:value="${btoa(network)}"/>
         <Property oe:key="talos.config" oe:value=""/>
   </PropertySection>
</Environment>`;
  const { wrapper } = await startVmwareHost({ guestinfo: { ovfEnv } }, t);
  await assertApplied(startAgent({ wrapper }), node, "guestinfo.ovfEnv");
});

for (const [name, arrange] of OVERSIZED_USER_DATA) {
  test(`${name} is ignored with a warning, and the metadata beside it is used`, async (t) => {
    const { root, node, startAgent } = await startRig({ config: baseConfig() }, t);
    const { warnings } = await startAgent(await arrange(root, t)).waitForStatus("applied");
    assert.match(warnings.join(), /user data is ignored: .*limit of 4 MiB/);
    assert.match(node.config, /hostname: node-1/);
  });
}

for (const [name, words, arrange] of OVERSIZED_BURIED_CONFIGS) {
  test(`${name} is refused with the words "${words}"`, async (t) => {
    const { root, startAgent } = await startRig({}, t);
    const { cause } = await startAgent(await arrange(root, t)).waitForStatus("refused");
    assert.ok(cause.includes(words), cause);
  });
}

for (const [name, limit, arrange] of OVERSIZED_SOURCES) {
  test(`${name} is refused with the words "${limit}"`, async (t) => {
    const { root, node, startAgent } = await startRig({ config: baseConfig() }, t);
    const { cause } = await startAgent(await arrange(root, t)).waitForStatus("refused");
    assert.ok(cause.includes(limit), cause);
    assert.deepEqual(node.agentWrites, []);
  });
}
