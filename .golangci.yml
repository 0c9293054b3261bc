version: "2"
run:
  timeout: 60m
  build-tags: [grpcnotrace, moto, kubelet, scheduler, ship]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    govet:
      # With these it has every check of go vet, which would analyse all dependencies a second time.
      enable: [hostport, waitgroup]
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
