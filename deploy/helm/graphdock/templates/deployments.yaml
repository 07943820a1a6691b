{{- range $component := splitList " " (include "graphdock.components" .) }}
{{- $own := get $.Values $component }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "graphdock.metadata" (list $ $component) | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "graphdock.selector" (list $ $component) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "graphdock.selector" (list $ $component) | nindent 8 }}
      {{- $annotations := deepCopy $.Values.podAnnotations }}
      {{- if $.Values.metrics.enabled }}
      {{- $_ := merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" "2026" "prometheus.io/path" (print $.Values.pathPrefix "/metrics")) }}
      {{- end }}
      annotations: {{ toJson $annotations }}
    spec:
      {{- include "graphdock.pod" $ | nindent 6 }}
      # The preStop pause, the drain, and time to hand over what is left.
      terminationGracePeriodSeconds: {{ add $.Values.drainSeconds 20 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "graphdock.selector" (list $ $component) | nindent 14 }}
      containers:
        - {{ include "graphdock.container" $ | indent 10 | trim }}
          command: [graphdock, serve]
          args: [--host, "0.0.0.0", --port, "2026"{{ if $.Values.worker.enabled }}, --role, {{ $component }}{{ end }}]
          ports:
            - {name: http, containerPort: 2026}
          resources: {{ toJson $own.resources }}
          startupProbe:
            httpGet: {path: {{ $.Values.pathPrefix }}/live, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          # Graphs share the server's event loop, so a node that blocks it is given a minute.
          livenessProbe:
            httpGet: {path: {{ $.Values.pathPrefix }}/live, port: http}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 7
          readinessProbe:
            httpGet: {path: {{ $.Values.pathPrefix }}/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          {{- if eq $component "api" }}
          # Requests go on arriving until every proxy has learnt that the pod is leaving.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "graphdock.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: {{ $own.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "graphdock.selector" (list $ $component) | nindent 6 }}
{{- if $own.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "graphdock.metadata" (list $ $component) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "graphdock.name" $ }}-{{ $component }}}
  minReplicas: {{ $own.autoscaling.minReplicas }}
  maxReplicas: {{ $own.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $own.autoscaling.cpuPercent }}}
    {{- range $own.autoscaling.metrics }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
