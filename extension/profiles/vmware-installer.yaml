# Installs and upgrades a vmware node. Without the platform, it would come back as metal.
baseProfileName: installer
platform: vmware
arch: amd64
input:
  systemExtensions:
    # Mount the extension's tar here, as `make image` does. Add other extensions as `- imageRef: REFERENCE`.
    - tarballPath: /extension.tar
