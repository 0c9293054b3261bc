{{- if .Values.metrics.serviceMonitor }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "berth.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "berth.labels" . | nindent 4 }}
  ports:
    - {name: https, port: {{ include "berth.port" . }}}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "berth.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
    {{- with .Values.metrics.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "berth.labels" . | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      # The pod signs its own certificate.
      tlsConfig: {insecureSkipVerify: true}
{{- end }}
