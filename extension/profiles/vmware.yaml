# The OVA for vSphere.
baseProfileName: vmware
arch: amd64
input:
  systemExtensions:
    # Mount the extension's tar here, as `make image` does. Add other extensions as `- imageRef: REFERENCE`.
    - tarballPath: /extension.tar
