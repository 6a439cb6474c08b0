# The disk for Proxmox, Harvester and other QEMU hosts.
baseProfileName: nocloud
arch: amd64
input:
  systemExtensions:
    # Mount the extension's tar here, as `make image` does. Add other extensions as `- imageRef: REFERENCE`.
    - tarballPath: /extension.tar
