# Tests every change, and publishes main. In the repository's settings, under Pages, choose
# "GitHub Actions" as the source.
name: Test and publish

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      # .ci/run fetches actionlint and R with it.
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - uses: actions/setup-python@v6
        with:
          # The last is the default. The first stands in for the browser's.
          python-version: |
            3.12
            3.15
            3.14
          cache: pip
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - name: Lint, build and test
        run: .ci/run
      - name: Run some chapters in the real lab
        run: make test-online CHAPTERS="07 13 24"
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  deploy:
    if: github.ref == 'refs/heads/main'
    needs: build
    runs-on: ubuntu-24.04
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5

  # Binder and Colab open the students' notebooks from a branch, which is replaced each time.
  notebooks:
    if: github.ref == 'refs/heads/main'
    needs: build
    runs-on: ubuntu-24.04
    concurrency: notebooks
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: github-pages
      - name: Replace the branch
        env:
          REMOTE: https://x-access-token:${{ github.token }}@github.com/${{ github.repository }}
        run: |
          tar --extract --file artifact.tar ./notebooks
          cd notebooks
          git init --quiet --initial-branch notebooks
          git add --all
          git -c user.name="github-actions[bot]" -c user.email="github-actions[bot]@users.noreply.github.com" \
            commit --quiet --message "Publish the students' notebooks"
          git push --quiet --force "$REMOTE" notebooks
