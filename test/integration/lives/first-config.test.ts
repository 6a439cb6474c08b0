import "../../rigs/loopback.ts";
import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";
import { baseConfig, SECRET } from "../../fakes/machined/configs.ts";
import { startSeedServer } from "../../fakes/seed-server.ts";
import { sendPackage } from "../../fakes/vmware/customization.ts";
import { custCfg, packageOf } from "../../generators/packages.ts";
import { document, lives, newNode, settings } from "./life.ts";
import { ADDRESS, KINDS, NICS } from "./networks.ts";
import { attachDisk, filesFor, SOURCES } from "./sources.ts";

// From a blank disk to a named, addressed and configured node, with the machine config in the metadata.

const CONFIG = baseConfig({ documents: [document("KmsgLogConfig", { name: "log", url: "tcp://192.0.2.5:6050/" })] });
const JOIN_CONFIG = [
  document("SideroLinkConfig", { apiUrl: `https://omni.example.com:8090?jointoken=${SECRET}` }),
  document("EventSinkConfig", { endpoint: "[2001:db8::1]:8090" }),
].join("---\n");
const NAME_AND_ADDRESS = ["name node-1", `${ADDRESS} on ${NICS[0].name}`];

const base64 = (bytes) => Buffer.from(bytes).toString("base64");
const marked = (mark) => `# From ${mark}\n${CONFIG}`;
const ovfEnv = (values) => {
  const properties = Object.entries(values).map(([key, value]) => `<Property key="${key}" value="${value}"/>`);
  return `<Environment><PropertySection>${properties.join("")}</PropertySection></Environment>`;
};
/** Sets these keys beside `guestinfo.metadata`. */
const guestinfo = (values) => (life) => {
  SOURCES["guestinfo.metadata"].put(life);
  for (const [key, value] of Object.entries(values)) life.host.set(key, value);
};
const disc = (userData) => (life) => life.insert(filesFor({ userData }));

/** Up to Talos 1.12 the first config goes to a listener on loopback. */
async function blankNode(t, put, options = {}) {
  const life = await newNode(t, { platform: "metal", config: undefined, disc: null, ...options });
  await put(life, t);
  life.startAgent();
  return life;
}

async function configuredNode(t, put, options) {
  const life = await blankNode(t, put, options);
  await life.until("the config", () => life.node.config);
  await life.join();
  assertNoSecret(life);
  return life;
}

function assertNoSecret(life) {
  const shown = [life.log, JSON.stringify(life.status), ...life.node.meta.values()].join("\n");
  assert.ok(!shown.includes(SECRET), shown);
}

async function assertWaitsInReach(life) {
  await life.untilInForce(...NAME_AND_ADDRESS);
  await life.settle();
  assert.deepEqual([life.node.stage, life.node.config], ["maintenance", undefined]);
  assertNoSecret(life);
}

const seed = (file) => async (life, t) => {
  const pages = Object.entries(filesFor({ userData: CONFIG })).map(([name, text]) => [`/${name}`, text]);
  const { origin } = await startSeedServer(t, Object.fromEntries(pages));
  life.root.write(file, `ds=nocloud;s=${origin}/\n`);
};

const PLACES = {
  "a CD": disc(CONFIG),
  "a CD, gzipped": disc(gzipSync(CONFIG)),
  "a CD, as PowerShell saves it": disc(Buffer.from(`\ufeff${CONFIG.replaceAll("\n", "\r\n")}`, "utf16le")),
  "a second CD that has nothing else": (life) => {
    life.insert(filesFor(), "sr0");
    life.insert({ "user-data": CONFIG }, "sr1");
  },
  "a disk": (life) => attachDisk(life, filesFor({ userData: CONFIG })),
  fw_cfg: (life) => SOURCES.fw_cfg.put(life, { userData: CONFIG }),
  "a seed in SMBIOS": seed("sys/class/dmi/id/product_serial"),
  "a seed on the kernel line": seed("proc/cmdline"),
};
const PLACES_ON_VMWARE = {
  "guestinfo.talos.config": guestinfo({ "talos.config": base64(CONFIG).replace(/.{76}/g, "$&\n") }),
  "guestinfo.talos.config, gzipped": guestinfo({ "talos.config": base64(gzipSync(CONFIG)) }),
  "guestinfo.userdata": guestinfo({ userdata: base64(CONFIG), "userdata.encoding": "base64" }),
  "the OVF environment, beside guestinfo.metadata": guestinfo({ ovfEnv: ovfEnv({ "talos.config": base64(CONFIG) }) }),
  "the OVF environment alone": (life) => {
    const network = base64(filesFor()["network-config"]);
    life.host.set("ovfEnv", ovfEnv({ hostname: "node-1", "network-config": network, userdata: base64(CONFIG) }));
  },
  "guestinfo.talos.config, beside a CD with the network": (life) => {
    life.host.set("talos.config", base64(CONFIG));
    life.insert(filesFor());
  },
};

lives("the first config on metal", (test) => {
  for (const [at, [place, put]] of Object.entries({ ...PLACES, ...PLACES_ON_VMWARE }).entries()) {
    const version = ["v1.12.6", "v1.13.9"][at % 2];
    test(`${version} takes it from ${place}, with its name and network in the same write`, async (t) => {
      const life = await configuredNode(t, put, { version, onVmware: place in PLACES_ON_VMWARE });
      life.assertUnharmed();
      life.assertWrites(1);
      life.assertState("applied");
      life.assertMember("node-1", "192.0.2.21");
      for (const part of ["KmsgLogConfig", "Ask the platform team", ADDRESS])
        assert.ok(life.node.config.includes(part));
      assert.doesNotMatch(life.status.warnings.join(), /CAPHV|platform/);
    });
  }

  const order = ["talos.config", "userdata", "OVF talos.config", "OVF userdata"];
  for (const [at, first] of order.slice(0, -1).entries()) {
    test(`as on Talos's platform vmware, ${first} comes before ${order[at + 1]}`, async (t) => {
      const values = (isOvf) =>
        Object.fromEntries(
          order
            .slice(at)
            .flatMap((key) =>
              key.startsWith("OVF") === isOvf ? [[key.replace("OVF ", ""), base64(marked(key))]] : [],
            ),
        );
      const put = guestinfo({ ...values(false), ovfEnv: ovfEnv(values(true)) });
      const life = await configuredNode(t, put, { onVmware: true });
      assert.ok(life.node.config.startsWith(`# From ${first}\n`));
    });
  }

  const raw = packageOf("[CLOUDINIT]\nMETADATA = metadata\nUSERDATA = userdata\n", {
    metadata: `local-hostname: node-1\nnetwork: ${base64(filesFor()["network-config"])}\nnetwork.encoding: base64\n`,
    userdata: CONFIG,
  });
  for (const [what, put, bytes] of [
    ["that has the config", () => {}, raw],
    [
      "that comes after the config in guestinfo",
      (life) => life.host.set("talos.config", base64(CONFIG)),
      packageOf(custCfg({ name: "node-1", mac: NICS[0].mac, address: "192.0.2.21" })),
    ],
  ]) {
    test(`a guest customization ${what} gives the node its name and address`, async (t) => {
      const life = await blankNode(t, put, { onVmware: true });
      await life.settle();
      await sendPackage((command) => life.host.ask(command), bytes);
      await life.until("the config", () => life.node.config?.includes(ADDRESS));
      await life.join();
      life.assertMember("node-1", "192.0.2.21");
    });
  }

  test("a config with no metadata beside it arrives as it is", async (t) => {
    const life = await configuredNode(t, (life) => life.host.set("talos.config", base64(CONFIG)), { onVmware: true });
    assert.deepEqual(life.node.agentWrites, [CONFIG]);
  });

  for (const version of ["v1.12.6", "v1.13.9"]) {
    test(`${version} takes Omni's join config as it is, and has its name and address from META`, async (t) => {
      const life = await blankNode(t, disc(JOIN_CONFIG), { version });
      await life.untilInForce(...NAME_AND_ADDRESS);
      await life.restartAgent();
      assert.deepEqual([life.node.stage, life.node.agentWrites], ["maintenance", [JOIN_CONFIG]]);
      assert.deepEqual(life.status.warnings, []);
    });
  }

  const saved = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}# No line break ends this.`;
  for (const [where, text, env] of [
    ["the kernel line", saved(CONFIG), { GUEST_AGENT_MODE: "keep-config" }],
    ["that config", saved(`${CONFIG}---\n${settings("MODE=keep-config")}`)],
  ]) {
    test(`under keep-config from ${where}, it arrives byte for byte`, async (t) => {
      const life = await configuredNode(t, disc(text), { env });
      assert.deepEqual(life.node.agentWrites, [text]);
      life.assertUnharmed();
      life.assertMember("node-1", "192.0.2.21");
    });
  }

  for (const setting of ["MODE=report-only", "SOURCES=none"]) {
    test(`a config that says ${setting} arrives with nothing added`, async (t) => {
      const text = `${CONFIG}---\n${settings(setting)}`;
      const life = await configuredNode(t, disc(text));
      assert.deepEqual(life.node.agentWrites, [text]);
    });
  }

  const large = `${CONFIG}# ${"manifest ".repeat(600_000)}\n`;
  test("a config of 5 MB arrives on Talos 1.13", async (t) => {
    const life = await configuredNode(t, disc(large), { version: "v1.13.9" });
    assert.ok(life.node.config.length > large.length);
    life.assertWrites(1);
  });

  for (const [what, put, cause, options] of [
    ["is not YAML", disc(`${CONFIG}  ${SECRET}: [\n`), /\/dev\/sr0: user-data.*line \d+/],
    [
      "has an unknown key",
      disc(`${SECRET.replace(/\W/g, "")}: 1\n${CONFIG}`),
      /Talos refused the config: .*key or kind/,
    ],
    ["names no disk", disc(CONFIG.replace(/ +disk: .*\n/, "")), /machine\.install must name a disk/],
    ["is cut short", disc(gzipSync(CONFIG).subarray(0, 300)), /user-data: the gzip data is incomplete/],
    ["is past 32 MiB", disc(gzipSync(CONFIG.padEnd(33 * 2 ** 20, "#"))), /user-data: .*limit of 32 MiB/],
    ["is past the listener's limit", disc(gzipSync(large)), /limit of 4 MiB that Talos takes/],
    [
      "is damaged, beside a whole one of lower rank",
      guestinfo({ "talos.config": base64(CONFIG).slice(0, 1001), userdata: base64(CONFIG) }),
      /guestinfo\.talos\.config: the base64 data is cut short/,
      { onVmware: true },
    ],
    ["is no config", guestinfo({ "talos.config": "change me" }), /guestinfo\.talos\.config: /, { onVmware: true }],
    [
      "has a rival on another CD",
      (life) => {
        disc(CONFIG)(life);
        life.insert({ "user-data": marked("another CD") }, "sr1");
      },
      /sr0.* and .*sr1.*ambiguous/,
    ],
  ]) {
    test(`one that ${what} leaves the node within reach, and the status says why`, async (t) => {
      const life = await blankNode(t, put, options);
      await life.untilState("refused");
      await assertWaitsInReach(life);
      life.assertState("refused", cause);
      await life.apply(CONFIG);
      await life.join();
      life.assertState("applied");
    });
  }

  test("it waits while the metadata is invalid, and goes in once that is mended", async (t) => {
    const life = await blankNode(t, (life) =>
      life.insert({ ...filesFor({ userData: CONFIG }), "network-config": "version: 9" }),
    );
    await life.untilState("refused");
    await life.catchUp();
    life.assertWrites(0);
    disc(CONFIG)(life);
    await life.until("the config", () => life.node.config?.includes(ADDRESS));
  });

  for (const [why, put, options] of [
    ["RECOVER_CONFIG is off", disc(CONFIG), { env: { GUEST_AGENT_RECOVER_CONFIG: "false" } }],
    ["the user data is a script", disc(`#!/bin/sh\ncat <<EOF\n${CONFIG}EOF\n`)],
    ["Talos reads the CD by itself", disc(CONFIG), { platform: "nocloud" }],
    [
      "Talos reads guestinfo by itself",
      PLACES_ON_VMWARE["guestinfo.talos.config"],
      { platform: "vmware", onVmware: true },
    ],
  ]) {
    test(`nothing is applied if ${why}`, async (t) => {
      const life = await blankNode(t, put, options);
      await life.until("the metadata", () => life.status?.source);
      await life.catchUp();
      assert.deepEqual(life.node.applies, []);
      assert.notEqual(life.status.state, "refused");
    });
  }

  test("a partial config that the node has already is not replaced", async (t) => {
    const life = await blankNode(t, disc(CONFIG), { stateConfig: JOIN_CONFIG });
    await life.untilInForce(...KINDS.nic.items);
    await life.settle();
    life.assertWrites(0);
  });

  test("after a reset, a config in guestinfo does not count, and one on a CD behind it does", async (t) => {
    const life = await configuredNode(t, disc(CONFIG), { onVmware: true });
    life.host.set("talos.config", base64(marked("a pod")));
    await life.reset();
    disc(undefined)(life);
    await life.boot({ config: undefined });
    await assertWaitsInReach(life);
    life.assertWarning(/guestinfo\.talos\.config is not applied: pods have run/);
    disc(marked("the host"))(life);
    await life.until("the config", () => life.node.config);
    assert.ok(life.node.config.startsWith("# From the host\n"));
  });
});
