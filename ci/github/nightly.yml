# Copy this into .github/workflows. The runner needs selftest and a CUPTI, and the repository a ci/policy.toml.
name: Nightly profiling

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly-profiling

jobs:
  qualify:
    strategy:
      fail-fast: false
      matrix:
        runner: [gpu] # A label for each GPU model, since each has a baseline of its own.
    runs-on: [self-hosted, linux, "${{ matrix.runner }}"]
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Fetch the last good night
        id: baseline
        uses: actions/cache/restore@v4
        with:
          path: baseline.json
          key: selftest/${{ matrix.runner }}/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: selftest/${{ matrix.runner }}/

      # Any status but 0 is red: a night that could not measure has shown nothing.
      - name: Qualify
        shell: bash
        run: |
          rm -rf results
          options=(--policy ci/policy.toml --timeout 20m --out results)
          if [ -f baseline.json ]; then
            options+=(--baseline baseline.json)
          else
            echo "::warning::There is no baseline, so nothing was compared."
          fi
          status=0
          selftest qualify "${options[@]}" || status=$?
          if [ -f results/summary.md ]; then cat results/summary.md >>"$GITHUB_STEP_SUMMARY"; fi
          if [ "$status" = 0 ]; then cp results/report.json baseline.json; fi
          exit "$status"

      - name: Keep this night as the baseline
        uses: actions/cache/save@v4
        with:
          path: baseline.json
          key: ${{ steps.baseline.outputs.cache-primary-key }}

      - name: Publish the JUnit file and the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: selftest-${{ matrix.runner }}-${{ github.run_attempt }}
          path: results
