name: checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: rust:1.95-bookworm
      # The tests make mount, user and network namespaces, and run containers.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: rustup component add clippy rustfmt
      # The test cluster needs cgroup v1, which hosted runners lack.
      - run: .ci/run --without-cluster
