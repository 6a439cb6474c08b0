import assert from "node:assert/strict";
import { test } from "node:test";
import { accepted } from "../../../test/rigs/planning.ts";
import { describeRefusal } from "../model/result.ts";
import { nicsOf } from "../model/snapshot.ts";
import { parseLinks } from "./links.ts";

const parse = (text) => parseLinks(Buffer.from(text), "links");
const resource = (id, spec, node = "n") =>
  `node: ${node}\nmetadata: {type: LinkStatuses.net.talos.dev, id: ${id}}\nspec: {${spec}}\n---\n`;

test("of talosctl's links, the NICs are the physical ones, in kernel order and with their permanent MAC", () => {
  const ether = "type: ether, hardwareAddr: 52:54:00:00:00:01";
  const text = [
    resource("bond0", `index: 9, kind: bond, ${ether}`),
    resource("enp10s0", `index: 3, kind: '', ${ether}, permanentAddr: 52:54:00:00:00:02, masterIndex: 9`),
    resource("enp2s0", `index: 2, kind: '', ${ether}, driver: virtio_net, altNames: [ens2]`),
    resource("lo", "index: 1, type: loopback, hardwareAddr: 00:00:00:00:00:00"),
    resource("tunl0", "index: 4, type: ipip, kind: ipip, hardwareAddr: 00:00:00:00"),
  ].join("");
  assert.deepEqual(
    nicsOf(accepted(parse(text))).map(({ name, mac, driver, altNames }) => [name, mac, driver, altNames]),
    [
      ["enp2s0", "52:54:00:00:00:01", "virtio_net", ["ens2"]],
      ["enp10s0", "52:54:00:00:00:02", undefined, []],
    ],
  );
});

for (const [text, message] of [
  ["", /it is empty; expected a list of NICs/],
  ["NODE  NAMESPACE  TYPE  ID\nn  network  LinkStatus  eth0\n", /line 1: expected a list of NICs/],
  ['[\n{"name": "eth0"}]', /line 2: \[0\]: it has no mac/],
  ['[{"name": "eth0", "mac": "x"}]', /"x" is not a MAC address/],
  [resource("eth0", "index: 1") + resource("eth0", "index: 2"), /line 5: the link eth0 is listed twice/],
  [resource("eth0", "index: 1", "a") + resource("eth0", "index: 1", "b"), /several nodes: a, b/],
  ["metadata: {type: AddressStatuses.net.talos.dev, id: x}", /found "AddressStatuses/],
]) {
  test(`a links file is refused with ${message}`, () => assert.match(describeRefusal(parse(text).refusal), message));
}
