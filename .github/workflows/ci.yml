name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    # Never a self-hosted runner: this runs a stranger's code as root.
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # The probes need root, and under CI=true a test that lacks it fails.
      - run: sudo --preserve-env env "PATH=$PATH:$CONDA/bin" "HOME=$HOME" .ci/run
