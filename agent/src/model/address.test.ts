import assert from "node:assert/strict";
import { test } from "node:test";
import { contains, isLinkLocal, networkOf, parseCidr, parseIp, parseMac } from "./address.ts";

test("addresses become canonical text", () => {
  assert.equal(parseIp("2001:0DB8:0:0:1:0:0:1"), "2001:db8::1:0:0:1");
  assert.equal(parseCidr("192.0.2.21/024"), "192.0.2.21/24");
  assert.equal(networkOf("192.0.2.255/23"), "192.0.2.0/23");
  assert.equal(networkOf("2001:db8:ffff::1/35"), "2001:db8:e000::/35");
  for (const mac of ["00-50-56-AA-00-01", "0050.56aa.0001", "005056AA0001"]) {
    assert.equal(parseMac(mac), "00:50:56:aa:00:01");
  }
});

test("forms that could be read in two ways are refused", () => {
  for (const ip of [
    "010.0.0.1",
    "10.1",
    "0x7f.0.0.1",
    "1.2.3.4.",
    "256.0.0.1",
    "fe80::1%eth0",
    "::ffff:01.2.3.4",
    "",
  ]) {
    assert.equal(parseIp(ip), undefined, ip);
  }
  for (const cidr of ["192.0.2.1", "192.0.2.1/33", "::/129", "192.0.2.1/"]) assert.equal(parseCidr(cidr), undefined);
  for (const mac of ["00:50-56:aa:00:01", "00:50:56:aa:00", "0:50:56:aa:0:1"]) assert.equal(parseMac(mac), undefined);
});

test("subnets hold their own family alone", () => {
  assert.deepEqual(
    ["192.0.2.127", "192.0.2.128", "::"].map((ip) => contains("192.0.2.21/25", ip)),
    [true, false, false],
  );
  assert.deepEqual(["169.254.0.1", "febf::1", "fec0::1", "fe8::1"].map(isLinkLocal), [true, true, false, false]);
});
