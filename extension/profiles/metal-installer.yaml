# Installs and upgrades a metal node.
baseProfileName: installer
platform: metal
arch: amd64
input:
  systemExtensions:
    # `make image` mounts _out/extension-ARCH.tar here. Add other extensions as `- imageRef: REFERENCE`.
    - tarballPath: /extension.tar
