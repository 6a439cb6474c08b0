# A machine config patch that keeps the agent from writing. Unlike a kernel argument, it outlasts every upgrade.
apiVersion: v1alpha1
kind: ExtensionServiceConfig
name: talos-guest-agent
environment:
  - GUEST_AGENT_MODE=report-only
