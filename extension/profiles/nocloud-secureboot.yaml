# The disk for Proxmox, Harvester and other QEMU hosts, signed for Secure Boot.
# Imager reads the signing keys from /secureboot.
baseProfileName: nocloud
secureboot: true
arch: amd64
input:
  systemExtensions:
    # Mount the extension's tar here, as `make image` does. Add other extensions as `- imageRef: REFERENCE`.
    - tarballPath: /extension.tar
