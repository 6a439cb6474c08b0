import assert from "node:assert/strict";
import { test } from "node:test";
import { parseSeedLine } from "./seed-line.ts";

const ALL = { seedUrl: "http://seed.test/?a=b", hostname: "node-1", instanceId: "7" };
const LINES = [
  ["smbios", "ds=nocloud;s=http://seed.test/?a=b;h=node-1;i=7", ALL],
  ["smbios", "ds=nocloud-net;seedfrom=http://seed.test/?a=b;local-hostname=node-1;instance-id=7;", ALL],
  ["smbios", " DS=NoCloud ; S = http://seed.test/?a=b; H=node-1; i=7", ALL],
  ["smbios", "ds=nocloud;h=node-1; network-config=YQ==", { hostname: "node-1", networkConfig: "YQ==" }],
  ["smbios", "ds=nocloud;network-config=YQ==;h=node-1", { hostname: "node-1", networkConfig: "YQ==" }],
  ["smbios", "VMware-42 10 a1 b2", {}],
  ["smbios", "ds=ec2;h=node-1", {}],
  ["cmdline", "quiet ds=nocloud;s=http://seed.test/?a=b;h=node-1;i=7 console=ttyS0", ALL],
  ["cmdline", '"ds=nocloud;s=http://seed.test/?a=b;h=node-1;i=7" ro', ALL],
  ["cmdline", "ds=nocloud\\;s=http://seed.test/?a=b\\;h=node-1\\;i=7", ALL],
  ["cmdline", "ds=nocloud;h=old ds=nocloud;h=node-1;i=;x=1", { hostname: "node-1" }],
  ["cmdline", "ds=nocloud h=node-1 hostname=other kids=nocloud;h=x", {}],
  ["cmdline", "talos.platform=metal network-config=YQ==", { networkConfig: "YQ==" }],
];
for (const [where, line, meaning] of LINES) {
  test(`${where}: ${line}`, () => assert.deepEqual(parseSeedLine(line, where), meaning));
}
