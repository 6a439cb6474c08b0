# Repacks the published extension, which already holds the program, its libraries, their licences and an SBOM.
name: talos-guest-agent
variant: scratch
shell: /bin/bash
dependencies:
  - stage: base
  - image: "{{ .AGENT_IMAGE }}"
    from: /rootfs
    to: /published
steps:
  - install:
      - |
        mkdir -p /rootfs
        cp -a /published/. /rootfs/
    test:
      # The spec says what the service may mount, so a release cannot change it without a review here.
      - |
        test "$(cat /pkg/talos-guest-agent.yaml)" = "$(cat /rootfs/usr/local/etc/containers/talos-guest-agent.yaml)"
      - |
        mkdir /candidate
        cp -a /rootfs /pkg/manifest.yaml /candidate/
        /extensions-validator validate --pkg-name="${PKG_NAME}" --rootfs=/candidate
finalize:
  - from: /pkg/manifest.yaml
    to: /
  - from: /rootfs
    to: /rootfs
