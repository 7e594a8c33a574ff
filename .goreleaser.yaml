# Run this through .ci/release, which also builds the packages and sets SEMEL_VERSION.
version: 2
project_name: semel

builds:
  - main: ./cmd/semel
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/semelhq/semel/internal/version.givenCommit={{ .FullCommit }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - files: [LICENSE, README.md, CHANGELOG.md]

sboms:
  - artifacts: archive

checksum:
  name_template: checksums.txt
  extra_files: [{glob: packages/*}]

snapshot:
  version_template: "{{ .Env.SEMEL_VERSION }}"

changelog:
  disable: true

release:
  github: {owner: semelhq, name: semel}
  draft: true
  header: "[The changelog](https://github.com/semelhq/semel/blob/{{ .Tag }}/CHANGELOG.md) says what has changed, and how to upgrade."
  extra_files: [{glob: packages/*}]
