{{/*
A role's pod template.
*/}}
{{- define "parallax.pod" -}}
{{- $values := get .Values .role -}}
{{- $at := include "parallax.address" . | fromYaml -}}
{{- $secrets := dict -}}
{{- range $dir, $from := include "parallax.secrets" . | fromYaml }}
{{- if $from.secret }}{{ $_ := set $secrets $dir (set $from "volume" (print "secret-" (sha256sum $dir | trunc 8))) }}{{ end }}
{{- end -}}
{{- $annotations := deepCopy ($values.podAnnotations | default dict) -}}
{{- if .Values.metrics.annotations }}
{{- $_ := merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/path" "/metrics" "prometheus.io/port" (toString $at.webPort) "prometheus.io/scheme" $at.webScheme) }}
{{- end -}}
metadata:
  labels: {{ merge (include "parallax.selector" . | fromYaml) ($values.podLabels | default dict) | toJson }}
  annotations: {{ toJson $annotations }}
spec:
  # Settings come from the environment, which Kubernetes would fill with every Service's address.
  enableServiceLinks: false
  automountServiceAccountToken: false
  # A process gives up its own stop after 25 s, which for a gateway follow its notice.
  terminationGracePeriodSeconds: {{ add 30 ($values.drainSeconds | default 0) }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 10000
    runAsGroup: 10000
    fsGroup: 10000
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $key, $value := pick $values "nodeSelector" "tolerations" "priorityClassName" }}
  {{- if $value }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
  {{- $peers := dict "matchLabels" (include "parallax.selector" . | fromYaml) }}
  {{- $sameNode := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $peers | toJson }}
  {{- if or $values.nodeAffinity (ne $values.antiAffinity "none") }}
  affinity:
    {{- with $values.nodeAffinity }}
    nodeAffinity: {{ toJson . }}
    {{- end }}
    {{- if eq $values.antiAffinity "required" }}
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {{ $sameNode }}
    {{- else if eq $values.antiAffinity "preferred" }}
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 100, podAffinityTerm: {{ $sameNode }}}
    {{- end }}
  {{- end }}
  {{- if $values.spreadZones }}
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {{ toJson $peers }}}
  {{- end }}
  containers:
    - name: {{ .role }}
      image: {{ print .Values.image.repository ":" ($values.imageTag | default .Values.image.tag) | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command: [parallax, {{ .role }}{{ if $values.replaceLost }}, --replace-lost{{ end }}]
      env:
        {{- include "parallax.env" . | nindent 8 }}
      ports:
        - {name: service, containerPort: {{ $at.port }}}
        - {name: web, containerPort: {{ $at.webPort }}}
      # Both answer from the first moment, through a replay or a wait for Consul, so no startup probe is needed.
      livenessProbe:
        httpGet: {path: /healthz, port: web, scheme: {{ upper $at.webScheme }}}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: web, scheme: {{ upper $at.webScheme }}}
        periodSeconds: 3
        timeoutSeconds: 3
        failureThreshold: 3
      resources: {{ $values.resources | default dict | toJson }}
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- range $values.volumes }}
        - {name: {{ quote .name }}, mountPath: /pulsar/data/{{ .name }}}
        {{- end }}
        {{- /* Whole directories: a subPath would not follow a rotation. */}}
        {{- range $dir, $from := $secrets }}
        - {name: {{ $from.volume }}, mountPath: /etc/parallax/{{ $dir }}, readOnly: true}
        {{- end }}
  volumes:
    - {name: tmp, emptyDir: {sizeLimit: 64Mi}} # for commands run in the pod, such as a drill
    {{- range $secrets }}
    - name: {{ .volume }}
      secret:
        secretName: {{ quote .secret }}
        defaultMode: 288 # 0440
        {{- with .keys }}
        items:
          {{- range . }}
          - {key: {{ . }}, path: {{ . }}}
          {{- end }}
        {{- end }}
    {{- end }}
{{- end }}

{{/* A process is called by name before it is ready: a broker is not ready until it has reached bookies. */}}
{{- define "parallax.headlessService" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "parallax.metadata" (merge (dict "suffix" "-pods") .) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  {{- include "parallax.serviceTargets" . | nindent 2 }}
{{- end }}

{{- define "parallax.serviceTargets" -}}
{{- $at := include "parallax.address" . | fromYaml -}}
selector:
  {{- include "parallax.selector" . | nindent 2 }}
ports:
  - {name: service, port: {{ $at.port }}, targetPort: service{{ if .onNodes }}, nodePort: {{ $at.port }}{{ end }}}
  - {name: web, port: {{ $at.webPort }}, targetPort: web{{ if .onNodes }}, nodePort: {{ $at.webPort }}{{ end }}}
{{- end }}
