import fc from "fast-check";
import { stringify } from "yaml";
import { NICS } from "../rigs/planning.ts";

// Random networks on the three NICS, written in each dialect.

const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const metric = optional(fc.oneof(fc.constantFrom(1, 50, 100, 200, 1024), fc.integer({ min: 1, max: 5000 })));
const family = fc.record({
  prefix: fc.constantFrom(0, 1, 2),
  gateway: fc.boolean(),
  routes: fc.array(fc.record({ metric, table: optional(fc.constantFrom(7, 500)), isDirect: fc.boolean() }), {
    maxLength: 2,
  }),
});
const addressing = fc.record({
  4: optional(family),
  6: optional(family),
  dhcp4: fc.boolean(),
  dhcp6: fc.boolean(),
  metric,
  mtu: optional(fc.constantFrom(1400, 9000)),
  dns: fc.boolean(),
  flag: fc.boolean(),
});

export const network = fc.record({
  links: fc.array(addressing, { minLength: 5, maxLength: 5 }),
  master: optional(fc.constantFrom("bond", "bridge", "vrf")),
  bondMode: fc.constantFrom("802.3ad", "active-backup", "balance-xor"),
  vlanId: optional(fc.integer({ min: 1, max: 4094 })),
  format: fc.constantFrom("block", "flow", "json"),
});

const MASKS = ["255.255.0.0", "255.255.255.0", "255.255.255.128"];

/** The static settings of the link number `n`, one for each family that has any. */
function subnetsOf(settings, n) {
  return [4, 6].flatMap((version) => {
    if (!settings[version]) return [];
    const { prefix, gateway, routes } = settings[version];
    const [base, length] =
      version === 4 ? [`10.${n}.0.`, [16, 24, 25][prefix]] : [`2001:db8:${n + 1}::`, 64 + 16 * prefix];
    const to = (at) => (version === 4 ? `172.${16 + n}.${at}.0/24` : `fd00:${n + 1}:${at + 1}::/64`);
    return {
      version,
      ip: `${base}10`,
      length,
      netmask: version === 4 ? MASKS[prefix] : `ffff:ffff:ffff:ffff${":ffff".repeat(prefix)}::`,
      gateway: gateway ? `${base}1` : undefined,
      routes: routes.map((route, at) => ({ ...route, to: to(at), via: `${base}2` })),
      dns: settings.dns ? [`${base}53`] : undefined,
    };
  });
}

/** The links with their subnets: the NICs, perhaps a master over the last two, and perhaps a VLAN on top. */
function linksOf({ links, master, vlanId }, kinds) {
  const kind = kinds.includes(master) ? master : undefined;
  const isPort = (n) => n > 0 && (kind === "bond" || kind === "bridge");
  const parent = kind === "bond" ? "bond0" : "eth0";
  return [
    ...NICS.map(({ name, mac }, n) => ({ kind: "physical", name, mac, ...(!isPort(n) && links[n]) })),
    ...(kind ? [{ kind, name: `${kind}0`, members: ["eth1", "eth2"], ...(kind !== "vrf" && links[3]) }] : []),
    ...(vlanId ? [{ kind: "vlan", name: `${parent}.${vlanId}`, parent, vlanId, ...links[4] }] : []),
  ].map((link, n) => ({ ...link, subnets: subnetsOf(link, n) }));
}

function write(config, format) {
  if (format === "json") return JSON.stringify(config);
  return stringify(config, {
    version: "1.1",
    collectionStyle: format,
    defaultStringType: format === "flow" ? "QUOTE_SINGLE" : "PLAIN",
  });
}

// netplan 0.106 crashes on a VRF that has routes and no rule.
const VRF = { table: 9, routes: [{ to: "192.0.2.0/24", via: "10.1.0.2" }], "routing-policy": [{ to: "192.0.2.0/24" }] };

function version2(model) {
  const config = { version: 2 };
  const idOf = (name) => name.replace(/^eth(?=[12]$)/, "id");
  for (const link of linksOf(model, ["bond", "bridge", "vrf"])) {
    const { kind, name, subnets, flag } = link;
    const overrides = { "route-metric": link.metric, "use-routes": flag, "use-dns": link.dns };
    const routes = subnets.flatMap(({ gateway, routes }) => [
      ...(gateway && flag ? [{ to: "default", via: gateway, metric: link.metric }] : []),
      ...routes.map(({ to, via, metric, table, isDirect }) => ({ to, via: isDirect ? undefined : via, metric, table })),
    ]);
    const rules = subnets.map(({ ip, version }) => ({
      from: `${ip}/${version === 4 ? 32 : 128}`,
      table: 7,
      priority: link.metric,
    }));
    const section = kind === "physical" ? "ethernets" : `${kind}s`;
    config[section] = { ...config[section] };
    config[section][idOf(name)] = {
      ...(idOf(name) !== name && { match: { macaddress: link.mac } }),
      interfaces: link.members?.map(idOf),
      ...(kind === "bond" && { parameters: { mode: model.bondMode, "mii-monitor-interval": 100 } }),
      ...(kind === "vlan" && { id: link.vlanId, link: link.parent }),
      ...(kind === "vrf" && VRF),
      mtu: link.mtu,
      ...(link.dhcp4 && { dhcp4: true, "dhcp4-overrides": overrides }),
      ...(link.dhcp6 && { dhcp6: true, "dhcp6-overrides": { ...overrides } }),
      ...(subnets.length > 0 && {
        addresses: subnets.map(({ ip, length }) => `${ip}/${length}`),
        ...(!flag && Object.fromEntries(subnets.map(({ version, gateway }) => [`gateway${version}`, gateway]))),
        routes,
        "routing-policy": link.dns ? rules : undefined,
        nameservers: { addresses: subnets.flatMap(({ dns }) => dns ?? []), search: [`${kind}.example`] },
      }),
    };
  }
  return write(config, model.format);
}

// This cloud-init drops a version 1 route without a gateway and knows no tables there, so those stay out.
const v1Route = ({ to, via, metric }) => ({
  network: to.split("/")[0],
  netmask: to.includes(":") ? "ffff:ffff:ffff:ffff::" : MASKS[1],
  gateway: via,
  metric,
});

function v1Default(version, gateway, metric) {
  const any = version === 4 ? "0.0.0.0" : "::";
  return { network: any, netmask: any, gateway, metric };
}

function version1(model) {
  const config = linksOf(model, ["bond", "bridge"]).map((link) => ({
    type: link.kind,
    name: link.name,
    mac_address: link.mac,
    mtu: link.mtu,
    [`${link.kind}_interfaces`]: link.members,
    ...(link.kind === "bond" && { params: { "bond-mode": model.bondMode, "bond-miimon": 100 } }),
    vlan_link: link.parent,
    vlan_id: link.vlanId,
    subnets: [
      ...["dhcp4", "dhcp6"].filter((type) => link[type]).map((type) => ({ type })),
      ...link.subnets.map(({ version, ip, length, netmask, gateway, routes, dns }) => ({
        type: version === 6 && link.flag ? "static6" : "static",
        ...(link.flag ? { address: `${ip}/${length}` } : { address: ip, netmask }),
        gateway: link.metric ? undefined : gateway,
        routes: [...routes.map(v1Route), ...(gateway && link.metric ? [v1Default(version, gateway, link.metric)] : [])],
        dns_nameservers: dns,
        dns_search: dns && [`${link.kind}.example`],
      })),
    ],
  }));
  return write({ version: 1, config }, model.format);
}

function openStack(model) {
  const links = linksOf(model, ["bond"]);
  const idOf = (name) => `tap-${name}`;
  return JSON.stringify({
    links: links.map(({ kind, name, mac, mtu, members, parent, vlanId }) => ({
      id: idOf(name),
      type: kind === "physical" ? "ovs" : kind,
      mtu,
      ethernet_mac_address: mac,
      ...(members && { bond_links: members.map(idOf), bond_mode: model.bondMode, bond_miimon: 100 }),
      ...(parent && { vlan_link: idOf(parent), vlan_id: vlanId, vlan_mac_address: NICS[0].mac }),
    })),
    networks: links.flatMap((link) => [
      ...[4, 6]
        .filter((version) => link[`dhcp${version}`])
        .map((version) => ({ link: idOf(link.name), type: `ipv${version}_dhcp` })),
      ...link.subnets.map(({ version, ip, netmask, gateway, routes }) => ({
        link: idOf(link.name),
        type: `ipv${version}`,
        ip_address: ip,
        netmask,
        routes: [...routes.map(v1Route), ...(gateway ? [v1Default(version, gateway, link.metric)] : [])],
      })),
    ]),
  });
}

export const DIALECTS = { "version 2": version2, "version 1": version1, "network_data.json": openStack };
