{{/*
A role's settings, which go in its environment so that a change makes new pods.
*/}}

{{/* Those that follow from the chart's values, as YAML. */}}
{{- define "parallax.ownSettings" -}}
{{- $at := include "parallax.address" . | fromYaml -}}
{{- $tls := ternary "Tls" "" $at.tls -}}
clusterName: {{ .Values.region | quote }}
metadataStoreUrl: {{ print (empty .Values.consul.caSecret | ternary "consul" "https") "://" .Values.consul.address | quote }}
bindAddress: 0.0.0.0
advertisedAddress: {{ $at.host | quote }}

{{- if eq .role "bookie" }}
bookiePort: {{ $at.port }}
httpServerPort: {{ $at.webPort }}
bookieId: $(POD_NAME)
ledgerDirectories:
{{- range .Values.bookie.volumes }}
  - /pulsar/data/{{ .name }}
{{- end }}
{{- if .Values.tls.storageSecret }}
tlsClientAuthentication: true
tlsCertificatePath: /etc/parallax/storage/tls.crt
tlsKeyStore: /etc/parallax/storage/tls.key
tlsTrustStore: /etc/parallax/storage/ca.crt
{{- end }}

{{- else }}
{{- $port := eq .role "broker" | ternary "brokerServicePort" "servicePort" }}
{{ $port }}{{ $tls }}: {{ $at.port }}
webServicePort{{ $tls }}: {{ $at.webPort }}
{{- if $at.tls }}
{{ $port }}: ""
webServicePort: ""
tlsCertificateFilePath: /etc/parallax/tls/tls.crt
tlsKeyFilePath: /etc/parallax/tls/tls.key
brokerClientTlsEnabled: true
brokerClientTrustCertsFilePath: /etc/parallax/trust/ca.crt
{{- end }}
{{- if .Values.auth.keySecret }}
authenticationEnabled: true
token{{ title .Values.auth.keyType }}Key: /etc/parallax/keys
brokerClientAuthenticationPlugin: token
brokerClientAuthenticationParameters: file:///etc/parallax/token/token
{{- end }}
{{- end }}

{{- if eq .role "gateway" }}
gatewayDrainSeconds: {{ int .Values.gateway.drainSeconds }}
{{- if .Values.auth.keySecret }}
proxyRoles: {{ .Values.auth.gatewayRole | quote }}
{{- end }}
{{- end }}

{{- if eq .role "broker" }}
{{- with include "parallax.address" (merge (dict "role" "gateway") .) | fromYaml }}
publishedBrokerServiceUrl{{ $tls }}: {{ .scheme }}://{{ .host }}:{{ .port }}
publishedWebServiceUrl{{ $tls }}: {{ .webScheme }}://{{ .host }}:{{ .webPort }}
{{- end }}
managedLedgerDefaultEnsembleSize: {{ int .Values.quorum.ensemble }}
managedLedgerDefaultWriteQuorum: {{ int .Values.quorum.write }}
managedLedgerDefaultAckQuorum: {{ int .Values.quorum.ack }}
{{- if .Values.tls.storageSecret }}
bookkeeperTLSClientAuthentication: true
bookkeeperTLSCertificateFilePath: /etc/parallax/storage/tls.crt
bookkeeperTLSKeyFilePath: /etc/parallax/storage/tls.key
bookkeeperTLSTrustCertsFilePath: /etc/parallax/storage/ca.crt
{{- end }}
{{- with .Values.auth }}{{ if .keySecret }}
authorizationEnabled: true
superUserRoles: {{ append .superUserRoles (.brokerRole | default $.Values.region) | uniq | toJson }}
proxyRoles: {{ .gatewayRole | quote }}
{{- end }}{{ end }}
{{- with .Values.offload }}{{ if .bucket }}
managedLedgerOffloadDriver: aws-s3
s3ManagedLedgerOffloadBucket: {{ .bucket | quote }}
s3ManagedLedgerOffloadServiceEndpoint: {{ .endpoint | quote }}
s3ManagedLedgerOffloadRegion: {{ .region | quote }}
{{- end }}{{ end }}
{{- end }}
{{- end }}

{{/* Those that a role's `settings` may replace. */}}
{{- define "parallax.defaultSettings" -}}
{{- if eq .role "bookie" }}
bookieRack: $(NODE_NAME)
bookieZone: $(NODE_ZONE)
{{- else if .Values.auth.keySecret }}
authenticationProviders: token
{{- if eq .role "broker" }}
authenticateOriginalAuthData: true
{{- end }}
{{- end }}
{{- if eq .role "gateway" }}
gatewayLookupAddress: service-url
{{- end }}
{{- end }}

{{/* A value as a setting's text. Helm reads every number as a float, which only toJson prints in full. */}}
{{- define "parallax.text" -}}
{{- if kindIs "string" . }}{{ . }}{{ else if kindIs "slice" . }}{{ join "," . }}{{ else }}{{ toJson . }}{{ end }}
{{- end }}

{{/* An amount of memory as the schema admits it, in bytes. */}}
{{- define "parallax.bytes" -}}
{{- $unit := regexFind "[A-Za-z]+$" . -}}
{{ get (dict "M" 1e6 "G" 1e9 "T" 1e12 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776) $unit | mulf (trimSuffix $unit .) | int64 }}
{{- end }}

{{- define "parallax.env" -}}
{{- $values := get .Values .role -}}
{{- $at := include "parallax.address" . | fromYaml -}}
- {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
- {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
{{- if eq .role "bookie" }}
- {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
- {name: NODE_ZONE, valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}}
{{- else if eq .role "broker" }}
- {name: PULSAR_ADMIN_URL, value: "{{ $at.webScheme }}://{{ $at.host }}:{{ $at.webPort }}"}
- {name: PULSAR_SERVICE_URL, value: "{{ $at.scheme }}://{{ $at.host }}:{{ $at.port }}"}
{{- end }}
{{- $given := list }}
{{- range $values.env }}{{ $given = append $given .name }}{{ end }}
{{- if and (dig "resources" "limits" "memory" "" $values) (not (has "GOMEMLIMIT" $given)) }}
- {name: GOMEMLIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}}
{{- end }}

{{- with .Values.consul }}
{{- if .tokenSecret }}
- {name: CONSUL_HTTP_TOKEN_FILE, value: /etc/parallax/consul-token/token}
{{- end }}
{{- if .caSecret }}
- {name: CONSUL_CACERT, value: /etc/parallax/consul-ca/ca.crt}
{{- end }}
{{- if .clientSecret }}
- {name: CONSUL_CLIENT_CERT, value: /etc/parallax/consul-client/tls.crt}
- {name: CONSUL_CLIENT_KEY, value: /etc/parallax/consul-client/tls.key}
{{- end }}
{{- if .serverName }}
- {name: CONSUL_TLS_SERVER_NAME, value: {{ quote .serverName }}}
{{- end }}
{{- end }}

{{- if and (eq .role "broker") .Values.offload.secret }}
{{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
- {name: {{ . }}, valueFrom: {secretKeyRef: {name: {{ quote $.Values.offload.secret }}, key: {{ . }}}}}
{{- end }}
{{- end }}

{{- $settings := include "parallax.ownSettings" . | fromYaml }}
{{- range $key, $value := include "parallax.defaultSettings" . | fromYaml }}
{{- if not (or (hasKey ($values.settings | default dict) $key) (hasKey ($values.secretSettings | default dict) $key)) }}
{{- $_ := set $settings $key $value }}
{{- end }}
{{- end }}
{{- range $key, $value := $settings }}
- {name: PULSAR_PREFIX_{{ $key }}, value: {{ include "parallax.text" $value | quote }}}
{{- end }}
{{- /* Kubernetes expands $(NAME) in a value, and takes $$ for one $. */}}
{{- range $key, $value := $values.settings }}
- {name: PULSAR_PREFIX_{{ $key }}, value: {{ include "parallax.text" $value | replace "$" "$$" | toJson }}}
{{- end }}
{{- range $key, $from := $values.secretSettings }}
- {name: PULSAR_PREFIX_{{ $key }}, valueFrom: {secretKeyRef: {name: {{ quote $from.secret }}, key: {{ quote $from.key }}}}}
{{- end }}
{{- range $values.env }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/*
The Secrets that a role mounts, as YAML: a directory under /etc/parallax, its Secret, and
the entries taken from it, or none for all. A missing entry then keeps the pod from starting.
*/}}
{{- define "parallax.secrets" -}}
{{- $pair := list "tls.crt" "tls.key" | toJson -}}
consul-token: {secret: {{ quote .Values.consul.tokenSecret }}, keys: [token]}
consul-ca: {secret: {{ quote .Values.consul.caSecret }}, keys: [ca.crt]}
consul-client: {secret: {{ quote .Values.consul.clientSecret }}, keys: {{ $pair }}}
{{- if ne .role "gateway" }}
storage: {secret: {{ quote .Values.tls.storageSecret }}, keys: [tls.crt, tls.key, ca.crt]}
{{- end }}
{{- if ne .role "bookie" }}
tls: {secret: {{ eq .role "gateway" | ternary .Values.tls.gatewaySecret "" | default .Values.tls.secret | quote }}, keys: {{ $pair }}}
trust: {secret: {{ .Values.tls.trustSecret | default .Values.tls.secret | quote }}, keys: [ca.crt]}
keys: {secret: {{ quote .Values.auth.keySecret }}}
token: {secret: {{ get .Values.auth (print .role "TokenSecret") | quote }}, keys: [token]}
{{- end }}
{{- range (get .Values .role).extraSecrets }}
extra/{{ . }}: {secret: {{ quote . }}}
{{- end }}
{{- end }}
