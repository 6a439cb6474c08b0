# Settings for a self-hosted Image Factory: image-factory --config config.yaml. See docs/install.md.
http:
  externalURL: https://factory.example.com/
artifacts:
  core:
    # Holds the mirrored siderolabs/ images and the agent's. The factory ignores the hosts that a catalogue names.
    registry: registry.example.com
    components:
      # The catalogue that `make catalog` pushes.
      extensionManifest: example/extensions
  schematic:
    registry: registry.example.com
    namespace: example/factory
    repository: schematics
  installer:
    internal:
      registry: registry.example.com
      namespace: example/factory
cache:
  oci:
    registry: registry.example.com
    namespace: example/factory
    repository: cache
  # An ECDSA private key of the factory's own, for what it builds.
  signingKeyPath: /etc/image-factory/cache-signing.key
containerSignature:
  # The public half of COSIGN_KEY. Sidero's identity stays trusted beside it.
  publicKeyFile: /etc/image-factory/cosign.pub
