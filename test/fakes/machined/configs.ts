// Machine configs in the shape that `talosctl gen config` gives, with a user's comments. Nothing in them is a key.

/** Stands wherever a real config has a secret. No output of the agent may contain it or SECRET_BASE64. */
export const SECRET = "canary.notarealsecret00";
export const SECRET_BASE64 = Buffer.from("a canary in place of a secret...").toString("base64");

export interface ConfigOptions {
  /** The Talos release that it is generated for. Default `v1.12.6`. */
  version?: string;
  type?: "controlplane" | "worker";
  /** YAML for the inside of `machine.network`, not indented. */
  network?: string;
  /** From 1.14: the kubelet's settings are in a `KubeletConfig`, which rules out `machine.kubelet`. */
  kubeletDocument?: boolean;
  /** More documents, each without its `---`. */
  documents?: string[];
}

/** The entry of a CAPV control plane: a VIP, and no address. */
export function vipNetwork(dhcp = false, ip = "192.0.2.10"): string {
  return `interfaces:\n    # The control plane's endpoint.\n    - interface: eth0\n      dhcp: ${dhcp}\n      vip:\n        ip: ${ip}`;
}

/** The document that holds the agent's settings, from lines such as `GUEST_AGENT_MODE=release`. */
export function settingsDocument(...environment: string[]): string {
  const lines = environment.map((line) => `    - ${JSON.stringify(line)}\n`).join("");
  return `apiVersion: v1alpha1\nkind: ExtensionServiceConfig\nname: talos-guest-agent\nenvironment:\n${lines}`;
}

export function baseConfig(options: ConfigOptions = {}): string {
  const { version = "v1.12.6", type = "controlplane", network, documents = [], kubeletDocument = false } = options;
  const minor = Number(version.split(".")[1]);
  const only = (condition: boolean, text: string): string => (condition ? text : "");
  const controlPlane = type === "controlplane";
  const ca = (indent: string): string =>
    `\n${indent}crt: ${SECRET_BASE64}\n${indent}key: ${controlPlane ? SECRET_BASE64 : '""'}`;
  const label = 'node.kubernetes.io/exclude-from-external-load-balancers: ""';
  const image = "image: ghcr.io/siderolabs/kubelet:v1.33.1";
  const kubelet = `
    kubelet:
        ${image}
        defaultRuntimeSeccompProfileEnabled: true
        disableManifestsDirectory: true`;
  const main = `# The demo cluster. Ask the platform team before changing this.
version: v1alpha1 # Indicates the schema used to decode the contents.
debug: false
persist: true
machine:
    type: ${type}
    token: ${SECRET}
    ca:${ca("        ")}
    certSANs: []${only(!kubeletDocument, kubelet)}
    network:${network ? `\n${network.trimEnd().replace(/^(?=.)/gm, "        ")}` : " {}"}
    install:
        disk: /dev/sda # The first SCSI disk.
        image: ghcr.io/siderolabs/installer:${version}
        wipe: false
    features:${only(minor <= 11, "\n        rbac: true\n        stableHostname: true")}
        diskQuotaSupport: true
        kubePrism:
            enabled: true
            port: 7445${only(controlPlane && minor <= 13, `\n    nodeLabels:\n        ${label}`)}
cluster:
    id: ${SECRET_BASE64}
    secret: ${SECRET_BASE64}
    controlPlane:
        endpoint: https://192.0.2.10:6443
    clusterName: demo
    network:
        dnsDomain: cluster.local
        podSubnets:
            - 10.244.0.0/16
        serviceSubnets:
            - 10.96.0.0/12
    token: ${SECRET}
    ca:${ca("        ")}${only(controlPlane, `\n    etcd:\n        ca:${ca("            ")}`)}
`;
  const generated = [
    only(minor >= 12, "kind: HostnameConfig\nauto: stable"),
    only(minor >= 14, "kind: ResolverConfig\nhostDNS:\n    enabled: true\n    forwardKubeDNSToHost: true"),
    only(minor >= 14, `kind: KubeNodeConfig${only(controlPlane, `\nlabels:\n    ${label}`)}`),
    only(kubeletDocument, `kind: KubeletConfig\n${image}`),
  ].flatMap((body) => (body ? [`apiVersion: v1alpha1\n${body}`] : []));
  return [main, ...generated, ...documents].map((text) => `${text.trimEnd()}\n`).join("---\n");
}
