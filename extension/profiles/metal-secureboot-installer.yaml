# Installs and upgrades a metal node that has Secure Boot.
# Imager reads the signing keys from /secureboot.
baseProfileName: secureboot-installer
platform: metal
arch: amd64
input:
  systemExtensions:
    # Mount the extension's tar here, as `make image` does. Add other extensions as `- imageRef: REFERENCE`.
    - tarballPath: /extension.tar
