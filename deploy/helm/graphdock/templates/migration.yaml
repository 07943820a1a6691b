{{- if .Values.migration.enabled }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "graphdock.metadata" (list . "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  activeDeadlineSeconds: {{ .Values.migration.deadlineSeconds }}
  template:
    metadata:
      labels:
        {{- include "graphdock.selector" (list . "migrate") | nindent 8 }}
    spec:
      {{- include "graphdock.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{ include "graphdock.container" . | indent 10 | trim }}
          command: [graphdock, db, upgrade]
          resources: {{ toJson .Values.migration.resources }}
{{- end }}
