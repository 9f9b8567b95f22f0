{{- /*
The mistakes that values.schema.json cannot see, or could not explain. This renders nothing.
*/}}
{{- $v := .Values }}

{{- $missing := list }}
{{- range $name, $value := dict "region" $v.region "image.repository" $v.image.repository "image.tag" $v.image.tag "consul.address" $v.consul.address }}
{{- if not $value }}{{ $missing = append $missing $name }}{{ end }}
{{- end }}
{{- with $missing }}{{ fail (printf "these values have no default, and must be set: %s" (join ", " .)) }}{{ end }}

{{- if not (regexMatch "^[a-z][-a-z0-9]{0,39}$" .Release.Name) }}
{{- fail "the release's name starts those of Services and pods: use up to 40 lower-case letters, digits and dashes, a letter first" }}
{{- end }}

{{- if or (lt (int $v.quorum.ensemble) (int $v.quorum.write)) (lt (int $v.quorum.write) (int $v.quorum.ack)) }}
{{- fail "quorum must have ensemble >= write >= ack" }}
{{- end }}
{{- if lt (int $v.bookie.replicas) (int $v.quorum.ensemble) }}
{{- fail "bookie.replicas is below quorum.ensemble, so nothing could be stored: add bookies, or lower the quorum" }}
{{- end }}
{{- if and $v.bookie.replaceLost (ne $v.bookie.updateStrategy "OnDelete") }}
{{- fail "bookie.replaceLost needs the updateStrategy OnDelete, or it would restart the bookies that have the only copies" }}
{{- end }}
{{- $volumes := list "tmp" }}
{{- range $v.bookie.volumes }}
{{- if has .name $volumes }}{{ fail (printf "bookie.volumes: the name %q is taken" .name) }}{{ end }}
{{- $volumes = append $volumes .name }}
{{- end }}

{{- /* Each value on the left is of no use without the one on the right. */}}
{{- range list
  "tls.gatewaySecret tls.secret" "tls.trustSecret tls.secret"
  "consul.clientSecret consul.caSecret" "consul.serverName consul.caSecret"
  "auth.keySecret auth.brokerTokenSecret" "auth.keySecret auth.gatewayTokenSecret"
  "auth.brokerTokenSecret auth.keySecret" "auth.gatewayTokenSecret auth.keySecret" "auth.brokerRole auth.keySecret"
  "offload.bucket offload.endpoint" "offload.bucket offload.secret"
  "offload.endpoint offload.bucket" "offload.region offload.bucket" "offload.secret offload.bucket" }}
{{- $path := regexSplit "[. ]" . 4 }}
{{- if and (index $v (index $path 0) (index $path 1)) (not (index $v (index $path 2) (index $path 3))) }}
{{- fail (replace " " " needs " .) }}
{{- end }}
{{- end }}
{{- with $v.auth }}
{{- if and .keySecret (has .gatewayRole (append .superUserRoles (.brokerRole | default $v.region))) }}
{{- fail "auth.gatewayRole must not be a superuser's role, or the brokers'" }}
{{- end }}
{{- end }}

{{- with $v.gateway }}
{{- if eq (int .port) (int .webPort) }}{{ fail "gateway.port and gateway.webPort must differ" }}{{ end }}
{{- if and .service.sourceRanges (ne .service.type "LoadBalancer") }}
{{- fail "gateway.service.sourceRanges needs the type LoadBalancer" }}
{{- end }}
{{- if ne .service.type "ClusterIP" }}
{{- if not .externalHost }}
{{- fail (printf "a %s needs gateway.externalHost, the name that lookups and other regions are given" .service.type) }}
{{- end }}
{{- if not (or $v.auth.keySecret .service.allowUnauthenticated) }}
{{- fail (printf "a %s would let in anybody who reaches it: set auth.keySecret, or gateway.service.allowUnauthenticated" .service.type) }}
{{- end }}
{{- end }}
{{- if and (eq .service.type "NodePort") (or (lt (min .port .webPort) 30000) (gt (max .port .webPort) 32767)) }}
{{- fail "with NodePort, gateway.port and gateway.webPort are the nodes' ports too: choose them from 30000 to 32767" }}
{{- end }}
{{- end }}

{{- /* Settings that the chart's own values decide, whether or not those are set. */}}
{{- $decided := dict
  "^((broker|web)?[sS]ervicePort(Tls)?|published.*|advertisedListeners|internalListenerName|broker(Web)?ServiceURL(TLS)?)$" "the chart decides ports and addresses; see gateway.externalHost"
  "^(tls(Certificate(File)?Path|KeyFilePath|KeyStore|TrustStore|ClientAuthentication)|bookkeeperTLS.*)$" "use the values under tls"
  "^(authenticationEnabled|authorizationEnabled|token(Secret|Public)Key|brokerClientAuthentication.*)$" "use the values under auth" }}
{{- range $name := list "broker" "bookie" "gateway" }}
{{- $role := merge (dict "role" $name) $ }}
{{- $request := dig "resources" "requests" "memory" "" (get $v $name) }}
{{- $limit := dig "resources" "limits" "memory" "" (get $v $name) }}
{{- if and $request $limit (gt (include "parallax.bytes" $request | int64) (include "parallax.bytes" $limit | int64)) }}
{{- fail (printf "%s.resources requests %s of memory, which is above its limit of %s" $name $request $limit) }}
{{- end }}
{{- range $label, $_ := include "parallax.selector" $role | fromYaml }}
{{- if hasKey ((get $v $name).podLabels | default dict) $label }}{{ fail (printf "%s.podLabels: the chart finds its pods by %s" $name $label) }}{{ end }}
{{- end }}
{{- $own := include "parallax.ownSettings" $role | fromYaml }}
{{- $plain := (get $v $name).settings | default dict }}
{{- $secret := (get $v $name).secretSettings | default dict }}
{{- range $key := keys $plain $secret }}
{{- $where := printf "the setting %s of %s" $key $name }}
{{- range $pattern, $advice := $decided }}
{{- if regexMatch $pattern $key }}{{ fail (printf "%s is refused: %s" $where $advice) }}{{ end }}
{{- end }}
{{- if hasKey $own $key }}{{ fail (printf "%s is refused: it follows from the chart's other values" $where) }}{{ end }}
{{- if and (hasKey $plain $key) (hasKey $secret $key) }}{{ fail (printf "%s is in both settings and secretSettings" $where) }}{{ end }}
{{- end }}
{{- range $key, $value := $plain }}
{{- $text := include "parallax.text" $value }}
{{- if and (regexMatch "^basicAuthConf$|Credential(Id|Secret)$" $key) (not (hasPrefix "/etc/parallax/extra/" $text)) }}
{{- fail (printf "the setting %s of %s is a secret: use secretSettings, or a file of extraSecrets" $key $name) }}
{{- end }}
{{- if and (eq $key "managedLedgerOffloadDriver") (eq (lower $text) "filesystem") }}
{{- fail (printf "the setting %s of %s would move messages to a directory that goes with its pod: use the values under offload" $key $name) }}
{{- end }}
{{- if and (eq $key "tlsRequireTrustedClientCertOnConnect") (eq (lower $text) "true") }}
{{- fail (printf "the setting %s of %s would turn away the probes, which have no certificate" $key $name) }}
{{- end }}
{{- if and (eq $key "authenticateMetricsEndpoint") (eq (lower $text) "true") (or $v.metrics.annotations $v.metrics.podMonitor.enabled) }}
{{- fail (printf "the setting %s of %s would turn away the chart's scrapes: turn them off under metrics, and scrape with a token" $key $name) }}
{{- end }}
{{- end }}
{{- range (get $v $name).env }}
{{- if regexMatch "^(POD_NAME|HOST_IP|NODE_NAME|NODE_ZONE)$" .name }}
{{- fail (printf "%s in %s.env is the chart's own, and can be used as $(%s)" .name $name .name) }}
{{- end }}
{{- if and .value (regexMatch "^(CONSUL_HTTP_TOKEN|AWS_SECRET_ACCESS_KEY|AWS_SESSION_TOKEN)$" .name) }}
{{- fail (printf "%s in %s.env is a secret: take it from a Secret" .name $name) }}
{{- end }}
{{- end }}
{{- end }}
