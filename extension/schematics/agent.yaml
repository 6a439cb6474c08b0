# The agent alone. One schematic serves every platform: the platform is in the URL of the image.
customization:
  systemExtensions:
    officialExtensions:
      # The path of IMAGE in your registry, without the host.
      - example/talos-guest-agent
