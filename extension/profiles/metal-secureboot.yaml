# The ISO for bare metal, signed for Secure Boot. It can enrol its own keys.
# Imager reads the signing keys from /secureboot.
baseProfileName: secureboot-iso
arch: amd64
input:
  systemExtensions:
    # Mount the extension's tar here, as `make image` does. Add other extensions as `- imageRef: REFERENCE`.
    - tarballPath: /extension.tar
