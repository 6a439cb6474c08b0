import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TOP } from "../../build/project.ts";
import { succeed } from "../rigs/scratch.ts";

// Debian's cloud-init and netplan, from a network config to systemd-networkd's files.

const PEERS = join(TOP, "_out/peers/netplan/usr");

const CONVERT = `
import json, pathlib, subprocess, sys, yaml
from cloudinit.net import netplan, network_state
from cloudinit.sources.helpers import openstack
generate, names, *roots = sys.argv[1:]
for root in roots:
    config = yaml.safe_load(pathlib.Path(root, "input").read_text())
    if "links" in config:
        config = openstack.convert_net_json(config, known_macs=json.loads(names))
    renderer = netplan.Renderer({"features": []})
    state = network_state.parse_net_config_data(config, skip_broken=False, renderer=renderer)
    renderer.render_network_state(state, target=root)
    subprocess.run([generate, "--root-dir", root], check=True)
`;

/** A unit file as its sections, in order: [name, {key: values}]. */
function readUnit(file) {
  return readFileSync(file, "utf8")
    .split(/^\[/m)
    .slice(1)
    .map((section) => {
      const values = {};
      for (const [, key, value] of section.matchAll(/^(\w+)=(.*)$/gm)) values[key] = [...(values[key] ?? []), value];
      return [section.slice(0, section.indexOf("]")), values];
    });
}

/** For each text, the `.network` and `.netdev` units that the peers write. They see no NIC or service of this machine. */
export function renderWithPeers(folder: string, texts: readonly string[], nics) {
  const roots = texts.map((text, index) => {
    const root = join(folder, String(index));
    mkdirSync(root);
    writeFileSync(join(root, "input"), text);
    return root;
  });
  const isolate = 'mount -t tmpfs run /run && mount -t sysfs sys /sys && exec "$@"';
  const names = JSON.stringify(Object.fromEntries(nics.map(({ mac, name }) => [mac, name])));
  const python = ["/usr/bin/python3", "-B", "-c", CONVERT, join(PEERS, "libexec/netplan/generate"), names, ...roots];
  const libraries = readdirSync(join(PEERS, "lib")).find((name) => name.endsWith("-linux-gnu"));
  const env = { PYTHONPATH: join(PEERS, "lib/python3/dist-packages"), LD_LIBRARY_PATH: join(PEERS, "lib", libraries) };
  succeed(["unshare", "--net", "--mount", "--pid", "--fork", "sh", "-c", isolate, "sh", ...python], { env });
  return roots.map((root) => {
    const units = join(root, "run/systemd/network");
    return readdirSync(units)
      .filter((name) => /\.net(?:work|dev)$/.test(name))
      .map((name) => readUnit(join(units, name)));
  });
}
