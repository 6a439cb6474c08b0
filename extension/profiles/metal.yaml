# The ISO for bare metal, and for a VM that installs itself.
baseProfileName: iso
arch: amd64
input:
  systemExtensions:
    # `make image` mounts _out/extension-ARCH.tar here. Add other extensions as `- imageRef: REFERENCE`.
    - tarballPath: /extension.tar
