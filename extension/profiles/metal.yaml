# The ISO for bare metal, and for a VM that installs itself.
baseProfileName: iso
arch: amd64
input:
  systemExtensions:
    # Mount the extension's tar here, as `make image` does. Add other extensions as `- imageRef: REFERENCE`.
    - tarballPath: /extension.tar
