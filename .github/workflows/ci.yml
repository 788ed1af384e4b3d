name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # The jobs are nox's sessions, and those of the matrix come from reproducers/environments.toml.
  plan:
    runs-on: ubuntu-latest
    outputs:
      sessions: ${{ steps.list.outputs.sessions }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install nox uv
      - id: list
        env:
          SELECTION: ${{ (github.event_name == 'schedule' || github.event_name == 'workflow_dispatch') && 'newest' || 'not (newest or benchmarks or matrix)' }}
        run: |
          echo "sessions=$(nox --list --json -k "$SELECTION" | jq -c '[.[].session]')" >> "$GITHUB_OUTPUT"

  check:
    needs: plan
    name: ${{ matrix.session }}
    runs-on: ubuntu-latest
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        session: ${{ fromJSON(needs.plan.outputs.sessions) }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: pip install nox uv
      - run: nox --session "$SESSION"
        env:
          SESSION: ${{ matrix.session }}
      - if: always() && hashFiles('results/*.md') != ''
        run: cat results/*.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: results-${{ strategy.job-index }}
          path: results/
          if-no-files-found: ignore
