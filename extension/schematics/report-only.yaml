# The agent beside official extensions, with a setting that holds before the node has any config.
customization:
  extraKernelArgs:
    - talos.environment=GUEST_AGENT_MODE=report-only
  systemExtensions:
    officialExtensions:
      - example/talos-guest-agent
      - siderolabs/iscsi-tools
      - siderolabs/util-linux-tools
