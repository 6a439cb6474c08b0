# The OVA for vSphere.
baseProfileName: vmware
arch: amd64
input:
  systemExtensions:
    # `make image` mounts _out/extension-ARCH.tar here. Add other extensions as `- imageRef: REFERENCE`.
    - tarballPath: /extension.tar
