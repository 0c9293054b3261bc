{{- with .Values.cloudConfig.content }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "berth.name" $ }}-cloud-config
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "berth.labels" $ | nindent 4 }}
data:
  {{ $.Values.cloudConfig.key | quote }}: {{ b64enc . }}
{{- end }}
