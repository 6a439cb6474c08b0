import assert from "node:assert/strict";
import { test } from "node:test";
import { baseConfig } from "../../../../test/fakes/machined/configs.ts";
import { NICS, plan } from "../../../../test/rigs/planning.ts";

const FIRST = "addresses: [192.0.2.5/24]";
const second = (route) => `eth1: {addresses: [198.51.100.5/24], routes: [{via: 192.0.2.1, ${route}}]}`;

for (const [why, links, expected, user] of [
  [
    "is set once, on eth0, if both have it",
    `eth0: {${FIRST}, routes: [{to: default, via: 192.0.2.1, metric: 100}]}, ${second("to: default, metric: 200")}`,
    ["eth0 0.0.0.0/0 100"],
  ],
  ["moves to eth0", `eth0: {${FIRST}}, ${second("to: 10.0.0.0/8")}`, ["eth0 10.0.0.0/8 1024"]],
  [
    "stays with on-link, behind a link route that loses to eth0's own",
    `eth0: {${FIRST}}, ${second("to: default, on-link: true")}`,
    ["eth1 192.0.2.0/24 1024", "eth1 0.0.0.0/0 1024"],
  ],
  [
    "leaves the router to an eth0 that the user set up",
    second("to: default"),
    ["eth1 192.0.2.0/24 1024", "eth1 0.0.0.0/0 1024"],
    { network: `interfaces: [{interface: eth0, ${FIRST}}]` },
  ],
  [
    "gets its link route in another table",
    `eth0: {${FIRST}}, ${second("to: default, table: 7")}`,
    ["eth1 192.0.2.1/32 1024", "eth1 0.0.0.0/0 1024"],
  ],
]) {
  test(`a route on eth1 through eth0's router ${why}`, () => {
    const given = { network: `ethernets: {${links}}`, machine: { links: NICS.slice(0, 2), talosVersion: "v1.13.0" } };
    const planned = plan(baseConfig(user), given);
    const routes = planned.node.ours.links.flatMap(({ name, routes }) =>
      routes.map(({ to, metric }) => `${name} ${to} ${metric}`),
    );
    assert.deepEqual(routes, expected);
    assert.equal(plan(planned.text, given).next, undefined);
  });
}
