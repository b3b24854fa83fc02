version: "2"

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/acktable/acktable]

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - lll
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - testifylint
    - unconvert
    - unparam
  exclusions:
    rules:
      - {linters: [lll], source: "// Output: "}
  settings:
    lll: {line-length: 120, tab-width: 4}
    testifylint:
      disable: [require-error] # handlers run on other goroutines, which must use assert
    depguard:
      rules:
        handlers:
          files: ["**/handlers/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/acktable/acktable/internal/followup, github.com/acktable/acktable/internal/sqltx, github.com/acktable/acktable/internal/jsontext, github.com/acktable/acktable/internal/work, gorm.io/gorm]
        tables:
          files: ["**/tables/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/acktable/acktable/internal/each, github.com/acktable/acktable/internal/fault, github.com/acktable/acktable/internal/followup, github.com/acktable/acktable/internal/seal, github.com/acktable/acktable/sql, github.com/acktable/acktable/tables, github.com/google/uuid, gorm.io/gorm]
        dispatcher:
          files: ["**/dispatcher/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/acktable/acktable/handlers, github.com/acktable/acktable/internal/each, github.com/acktable/acktable/internal/fault, github.com/acktable/acktable/internal/seal, github.com/acktable/acktable/internal/work, github.com/acktable/acktable/tables, gorm.io/gorm]
        engine:
          files: ["**/engine/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/acktable/acktable/dispatcher
            - github.com/acktable/acktable/handlers
            - github.com/acktable/acktable/internal/days
            - github.com/acktable/acktable/internal/each
            - github.com/acktable/acktable/internal/fault
            - github.com/acktable/acktable/internal/jsontext
            - github.com/acktable/acktable/internal/seal
            - github.com/acktable/acktable/internal/strictyaml
            - github.com/acktable/acktable/internal/work
            - github.com/acktable/acktable/tables
            - github.com/go-co-op/gocron/v2
            - github.com/jonboulle/clockwork
            - github.com/robfig/cron/v3
            - go.yaml.in/yaml/v3
            - gorm.io/gorm
        flow:
          files: ["**/flow/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/acktable/acktable/engine, github.com/acktable/acktable/handlers, github.com/acktable/acktable/internal, github.com/acktable/acktable/tables, gorm.io/gorm]
        sql:
          files: ["**/sql/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        leaves:
          files: ["**/ackotel/*.go", "**/ackprom/*.go", "**/capture/*.go", "**/cmd/acktable/*.go", "**/dashboard/*.go", "**/redisguard/*.go", "**/webhook/*.go", "!$test"]
          deny:
            - {pkg: github.com/acktable/acktable/dispatcher, desc: go through engine}
            - {pkg: github.com/acktable/acktable/tables, desc: go through engine}
