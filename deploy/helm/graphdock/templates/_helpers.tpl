{{/* 55 characters leave room for "-migrate" in a label's 63. */}}
{{- define "graphdock.name" -}}
{{- .Release.Name | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{/* The deployments that these values ask for. */}}
{{- define "graphdock.components" -}}
api{{ if .Values.worker.enabled }} worker{{ end }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "graphdock.selector" -}}
app.kubernetes.io/name: graphdock
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "graphdock.metadata" -}}
name: {{ include "graphdock.name" (first .) }}-{{ last . }}
labels:
  {{- include "graphdock.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "graphdock.pod" -}}
# A Service named `redis` or `postgres` would otherwise set REDIS_PORT or POSTGRES_PORT to a URL.
enableServiceLinks: false
{{- with .Values.serviceAccountName }}
serviceAccountName: {{ . | quote }}
{{- else }}
automountServiceAccountToken: false
{{- end }}
securityContext: {{ toJson .Values.podSecurityContext }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
volumes:
  - {name: tmp, emptyDir: {}}
{{- end }}

{{- define "graphdock.container" -}}
{{- $repository := required "Set image.repository to the project's image." .Values.image.repository -}}
{{- $tag := required "Set image.tag." .Values.image.tag -}}
{{- $secret := required "Set secretName to a Secret that holds DATABASE_URL." .Values.secretName -}}
{{- $env := dict
  "REQUIRE_DATABASE_URL" true
  "RUN_MIGRATIONS_ON_STARTUP" (not .Values.migration.enabled)
  "REDIS_BROKER_ENABLED" .Values.redis.enabled
  "ENABLE_PROMETHEUS_METRICS" .Values.metrics.enabled
  "WORKER_DRAIN_TIMEOUT" .Values.drainSeconds
  "ENV_MODE" "PRODUCTION" -}}
{{- range $name, $value := .Values.env }}{{ $_ := set $env $name $value }}{{ end -}}
name: graphdock
image: {{ printf "%s:%s" $repository (include "graphdock.text" $tag) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{ toJson .Values.securityContext }}
envFrom:
  - secretRef: {name: {{ $secret | quote }}}
env:
  {{- range $name, $value := $env }}
  - {name: {{ $name | quote }}, value: {{ include "graphdock.text" $value | quote }}}
  {{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
{{- end }}

{{/* Helm reads numbers as floats, and would print 10000000 as 1e+07. */}}
{{- define "graphdock.text" -}}
{{- if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end -}}
{{- end }}
