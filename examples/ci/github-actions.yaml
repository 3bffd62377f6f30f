# A weekly look at whether each cluster can be upgraded. Copy this to .github/workflows/, and plan-clusters.sh to ci/.
name: Upgrade readiness

on:
  schedule:
    - cron: '0 6 * * 1'
  workflow_dispatch:

permissions:
  contents: read

jobs:
  plan:
    # The runner must be able to reach the API servers.
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install upgrade
        env:
          # The tarball that `npm pack` makes, as a path or a URL.
          PACKAGE: ${{ vars.KUBEADM_UPGRADE_PACKAGE }}
        run: npm install --global "$PACKAGE"
      - name: Plan
        env:
          # A kubeconfig with one context for each cluster.
          CLUSTERS: ${{ secrets.KUBECONFIG }}
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
        run: |
          (umask 077 && printf '%s\n' "$CLUSTERS" >"$KUBECONFIG")
          ci/plan-clusters.sh staging production-eu production-us
      - name: Show the plans
        if: always()
        run: cat plans/*.md >>"$GITHUB_STEP_SUMMARY"
