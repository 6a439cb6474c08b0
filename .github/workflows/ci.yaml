name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: node:20-bookworm
      # The end-to-end tests make namespaces and start runc.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  release:
    if: github.ref_type == 'tag'
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    # The image's libraries come from this system, so it is the one that the tests ran on.
    container: node:20-bookworm
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - name: Check the tag against package.json
        run: test "$GITHUB_REF_NAME" = "v$(node --print 'require("./package.json").version')"
      - name: Install the tools
        run: |
          apt-get update
          apt-get install -y --no-install-recommends gh
          test/peers/extension.sh
          test/peers/conda.sh
      - name: Push and sign the extension
        env:
          IMAGE: ${{ vars.IMAGE }}
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
          COSIGN_PRIVATE_KEY: ${{ secrets.COSIGN_PRIVATE_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
        run: |
          printf %s "$REGISTRY_PASSWORD" |
            _out/peers/conda/bin/crane auth login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin
          make push COSIGN_KEY=env://COSIGN_PRIVATE_KEY >_out/pushed
          make release
          tail -n 1 _out/pushed >_out/release/image.txt
          _out/peers/conda/bin/cosign public-key --key env://COSIGN_PRIVATE_KEY >_out/release/cosign.pub
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          cd _out/release
          sha256sum -- * >../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes ./* ../SHA256SUMS
