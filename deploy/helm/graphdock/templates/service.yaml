apiVersion: v1
kind: Service
metadata:
  {{- include "graphdock.metadata" (list . "api") | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "graphdock.selector" (list . "api") | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
{{- if .Values.ingress.enabled }}
{{- $host := required "Set ingress.host." .Values.ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "graphdock.metadata" (list . "api") | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with .Values.ingress.tlsSecretName }}
  tls:
    - {hosts: [{{ $host | quote }}], secretName: {{ . | quote }}}
  {{- end }}
  rules:
    - host: {{ $host | quote }}
      http:
        paths:
          - path: {{ default "/" .Values.pathPrefix }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "graphdock.name" . }}-api
                port: {name: http}
{{- end }}
