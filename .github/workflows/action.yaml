name: action
on: [push, pull_request]
permissions:
  contents: read
jobs:
  smoke:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/images.tar
          key: images-${{ hashFiles('go.sum') }}
      - id: stack
        uses: ./
        with:
          profile: ci
          images: ${{ runner.temp }}/images.tar
      - run: devstack check
      - if: always() && steps.stack.outputs.name
        run: devstack down --name "$NAME"
        env:
          NAME: ${{ steps.stack.outputs.name }}
