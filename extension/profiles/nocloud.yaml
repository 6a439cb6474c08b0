# The disk for Proxmox, Harvester and other QEMU hosts.
baseProfileName: nocloud
arch: amd64
input:
  systemExtensions:
    # `make image` mounts _out/extension-ARCH.tar here. Add other extensions as `- imageRef: REFERENCE`.
    - tarballPath: /extension.tar
