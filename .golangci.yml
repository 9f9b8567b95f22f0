version: "2"

run:
  tests: true
  build-tags: [conformance, screenshot]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [parallax]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nolintlint, revive, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB,*rapid.T"}]
        - name: error-return
        - name: error-strings
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: var-naming
    # Imports go only downwards. After the first two, the rules are in the
    # layers' order, and each lists what its files may import of this module.
    # An entry is a prefix unless it ends in $. Tests may import anything.
    depguard:
      rules:
        settings:
          list-mode: lax
          files: ["!$test", "!${base-path}/internal/{cli,node}/**"]
          deny: [{pkg: parallax/internal/config, desc: only node and cli read settings; declare an Options struct}]
        process:
          list-mode: lax
          files: ["!$test", "!${base-path}/{e2e,cmd,internal/cli}/**"]
          deny:
            - {pkg: parallax/internal/cli, desc: imports go only downwards}
            - {pkg: parallax/internal/node, desc: imports go only downwards}
        cmd:
          list-mode: lax
          files: ["!$test", "${base-path}/cmd/**"]
          deny: &upwards [{pkg: parallax/, desc: imports go only downwards}]
          allow: [parallax/internal/cli$]
        cli:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/cli/**"]
          deny: *upwards
          allow: [parallax/internal/, parallax/admin$, parallax/federation, parallax/dashboards/console$, parallax/broker/restore$, parallax/ledger/upkeep$, parallax/topology$, parallax/topology/backup$]
        node:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/node/**"]
          deny: *upwards
          allow: [parallax/internal/, parallax/dashboards/console$, parallax/admin, parallax/broker, parallax/replicator, parallax/federation, parallax/ledger, parallax/bookie, parallax/topology]
        config:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/config/**"]
          deny: *upwards
          allow: [parallax/internal/, parallax/federation/policy]
        dashboards:
          list-mode: lax
          files: ["!$test", "${base-path}/dashboards/**"]
          deny: *upwards
          allow: [parallax/dashboards, parallax/internal/theme]
        admin:
          list-mode: lax
          files: ["!$test", "${base-path}/admin/**"]
          deny: *upwards
          allow: [parallax/broker, parallax/replicator, parallax/federation, parallax/ledger, parallax/bookie, parallax/topology, parallax/internal/]
        broker:
          list-mode: lax
          files: ["!$test", "${base-path}/broker/*.go"]
          deny: *upwards
          allow: [parallax/broker/, parallax/replicator, parallax/federation, parallax/ledger, parallax/bookie, parallax/topology, parallax/internal/]
        broker-server:
          list-mode: lax
          files: ["!$test", "${base-path}/broker/server/**"]
          deny: *upwards
          allow: [parallax/broker/schema, parallax/broker/topic, parallax/broker/subscription, parallax/replicator, parallax/federation, parallax/ledger, parallax/bookie, parallax/topology, parallax/internal/]
        broker-metrics:
          list-mode: lax
          files: ["!$test", "${base-path}/broker/metrics/**"]
          deny: *upwards
          allow: [parallax/broker/topic, parallax/broker/subscription, parallax/replicator, parallax/internal/]
        broker-placement:
          list-mode: lax
          files: ["!$test", "${base-path}/broker/placement/**"]
          deny: *upwards
          allow: [parallax/internal/]
        broker-topic:
          list-mode: lax
          files: ["!$test", "${base-path}/broker/topic/**"]
          deny: *upwards
          allow: [parallax/broker/compaction, parallax/broker/schema, parallax/broker/subscription, parallax/replicator, parallax/federation, parallax/ledger, parallax/bookie, parallax/topology, parallax/internal/]
        broker-compaction:
          list-mode: lax
          files: ["!$test", "${base-path}/broker/compaction/**"]
          deny: *upwards
          allow: [parallax/ledger/topiclog$, parallax/internal/]
        broker-restore:
          list-mode: lax
          files: ["!$test", "${base-path}/broker/restore/**"]
          deny: *upwards
          allow: [parallax/broker/schema, parallax/federation$, parallax/ledger, parallax/bookie$, parallax/topology$, parallax/topology/backup, parallax/internal/]
        broker-schema:
          list-mode: lax
          files: ["!$test", "${base-path}/broker/schema/**"]
          deny: *upwards
          allow: [parallax/federation/policy, parallax/topology$, parallax/internal/]
        broker-subscription:
          list-mode: lax
          files: ["!$test", "${base-path}/broker/subscription/**"]
          deny: *upwards
          allow: [parallax/replicator, parallax/federation, parallax/ledger, parallax/bookie, parallax/topology, parallax/internal/]
        replicator:
          list-mode: lax
          files: ["!$test", "${base-path}/replicator/**"]
          deny: *upwards
          allow: [parallax/replicator, parallax/federation, parallax/ledger, parallax/bookie, parallax/topology, parallax/internal/]
        federation:
          list-mode: lax
          files: ["!$test", "${base-path}/federation/*.go"]
          deny: *upwards
          allow: [parallax/federation/policy, parallax/ledger, parallax/bookie, parallax/topology, parallax/internal/]
        federation-services:
          list-mode: lax
          files: ["!$test", "${base-path}/federation/{sync,backfill,failover,membership,manifest,status,doctor,trace,upgrade}/**"]
          deny: *upwards
          allow: [parallax/federation$, parallax/federation/control, parallax/federation/policy, parallax/federation/pulsarrest$, parallax/federation/status/tally, parallax/federation/sync, parallax/federation/upgrade, parallax/topology$, parallax/internal/]
        federation-control:
          list-mode: lax
          files: ["!$test", "${base-path}/federation/control/**"]
          deny: *upwards
          allow: [parallax/federation$, parallax/federation/access, parallax/federation/control$, parallax/federation/policy, parallax/federation/pulsarrest$, parallax/topology$, parallax/internal/]
        federation-pulsarrest:
          list-mode: lax
          files: ["!$test", "${base-path}/federation/pulsarrest/**"]
          deny: *upwards
          allow: [parallax/federation/policy, parallax/federation/pulsarrest$, parallax/internal/]
        federation-access:
          list-mode: lax
          files: ["!$test", "${base-path}/federation/access/**"]
          deny: *upwards
          allow: [parallax/federation$, parallax/federation/policy, parallax/internal/]
        drill:
          list-mode: lax
          files: ["!$test", "${base-path}/federation/drill/*.go"]
          deny: *upwards
          allow: [parallax/federation$, parallax/federation/drill/audit, parallax/federation/failover, parallax/federation/gateway/regions, parallax/federation/gateway/web, parallax/federation/policy, parallax/federation/status, parallax/federation/sync, parallax/topology$, parallax/internal/]
        drill-audit:
          list-mode: lax
          files: ["!$test", "${base-path}/federation/drill/{audit,report}/**"]
          deny: *upwards
          allow: [parallax/federation/drill/audit$, parallax/internal/theme]
        gateway:
          list-mode: lax
          files: ["!$test", "${base-path}/federation/gateway/*.go"]
          deny: *upwards
          allow: [parallax/federation/gateway/regions, parallax/federation/gateway/web, parallax/internal/]
        gateway-web:
          list-mode: lax
          files: ["!$test", "${base-path}/federation/gateway/web/**"]
          deny: *upwards
          allow: [parallax/federation/control, parallax/federation/gateway/regions, parallax/internal/]
        gateway-regions:
          list-mode: lax
          files: ["!$test", "${base-path}/federation/gateway/regions/**"]
          deny: *upwards
          allow: [parallax/federation/policy, parallax/topology$, parallax/internal/]
        federation-policy:
          list-mode: lax
          files: ["!$test", "${base-path}/federation/policy/**"]
          deny: *upwards
          allow: [parallax/ledger, parallax/bookie, parallax/topology, parallax/internal/]
        ledger-upkeep:
          list-mode: lax
          files: ["!$test", "${base-path}/ledger/upkeep/**"]
          deny: *upwards
          allow: [parallax/ledger$, parallax/ledger/topiclog, parallax/ledger/offload$, parallax/bookie, parallax/topology, parallax/internal/]
        ledger-topiclog:
          list-mode: lax
          files: ["!$test", "${base-path}/ledger/topiclog/**"]
          deny: *upwards
          allow: [parallax/ledger$, parallax/ledger/topiclog, parallax/ledger/offload$, parallax/bookie, parallax/topology, parallax/internal/]
        ledger-offload:
          list-mode: lax
          files: ["!$test", "${base-path}/ledger/offload/**"]
          deny: *upwards
          allow: [parallax/ledger$, parallax/ledger/offload$, parallax/topology$, parallax/internal/]
        ledger:
          list-mode: lax
          files: ["!$test", "${base-path}/ledger/*.go"]
          deny: *upwards
          allow: [parallax/bookie, parallax/topology, parallax/internal/]
        bookie:
          list-mode: lax
          files: ["!$test", "${base-path}/bookie/**"]
          deny: *upwards
          allow: [parallax/bookie, parallax/topology, parallax/internal/]
        topology:
          list-mode: lax
          files: ["!$test", "${base-path}/topology/**"]
          deny: *upwards
          allow: [parallax/topology, parallax/internal/]
        wire-client:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/wire/client/**"]
          deny: *upwards
          allow: [parallax/internal/wire, parallax/internal/auth, parallax/internal/ackset, parallax/internal/entry, parallax/internal/fault, parallax/internal/names, parallax/internal/telemetry]
        wire-session:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/wire/session/**"]
          deny: *upwards
          allow: [parallax/internal/wire$, parallax/internal/wire/pb, parallax/internal/auth$, parallax/internal/fault]
        wire-peek:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/wire/peek/**"]
          deny: *upwards
          allow: [parallax/internal/wire$, parallax/internal/wire/codec, parallax/internal/wire/pb, parallax/internal/entry]
        wire-codec:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/wire/codec/**"]
          deny: *upwards
          allow: [parallax/internal/wire$, parallax/internal/wire/pb]
        wire:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/wire/*.go", "${base-path}/internal/wire/pb/**"]
          deny: *upwards
          allow: [parallax/internal/wire/pb, parallax/internal/ackset, parallax/internal/entry, parallax/internal/fault, parallax/internal/names, parallax/internal/telemetry]
        tools:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/{browsertest,tools}/**"]
          deny: *upwards
          allow: [parallax/internal/tools]
        auditlog:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/auditlog/**"]
          deny: *upwards
          allow: [parallax/internal/auth$, parallax/internal/fault]
        auth:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/auth/**"]
          deny: *upwards
          allow: [parallax/internal/auth$, parallax/internal/certs, parallax/internal/certtest, parallax/internal/fault, parallax/internal/smallfile]
        certs:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/{certs,certtest}/**"]
          deny: *upwards
          allow: [parallax/internal/fault, parallax/internal/smallfile, parallax/internal/telemetry$]
        limits:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/{fuzztest,limits}/**"]
          deny: *upwards
          allow: [parallax/internal/fault, parallax/internal/telemetry$]
        perf:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/perf/**"]
          deny: *upwards
        leaves:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/{ackset,advice,clock,entry,fault,names,otlptest,prose,smallfile,telemetry,theme,units}/**"]
          deny: *upwards
          allow: [parallax/internal/ackset, parallax/internal/entry, parallax/internal/fault, parallax/internal/names, parallax/internal/telemetry]
