# Installs and upgrades a nocloud node. Without the platform, it would come back as metal.
baseProfileName: installer
platform: nocloud
arch: amd64
input:
  systemExtensions:
    # `make image` mounts _out/extension-ARCH.tar here. Add other extensions as `- imageRef: REFERENCE`.
    - tarballPath: /extension.tar
