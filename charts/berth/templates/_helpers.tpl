{{/* An upgrade with --reuse-values has no default for a value that is new. So the
templates reach into such values as (.Values.group).key, and know each default. */}}

{{- define "berth.name" -}}
{{- $base := .Values.nameOverride | default "berth" }}
{{- $name := ternary .Release.Name (print .Release.Name "-" $base) (contains $base .Release.Name) }}
{{- .Values.fullnameOverride | default $name }}
{{- end }}

{{- define "berth.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{- define "berth.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "berth.name" .) }}
{{- end }}

{{/* A workload's selector cannot be changed, so no value has a part in it. */}}
{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "berth.labels" -}}
{{ merge (include "berth.selector" . | fromYaml) (.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{/* A key may be in both commonLabels and metrics.labels, and YAML takes it only once. */}}
{{- define "berth.monitorLabels" -}}
{{ merge dict (.Values.metrics.labels | default dict) (include "berth.labels" . | fromYaml) | toYaml }}
{{- end }}

{{/* Not empty if the pod runs outside the cluster that it manages. */}}
{{- define "berth.hosted" -}}
{{- if (.Values.kubeconfig).secret }}true{{ end -}}
{{- end }}

{{- define "berth.kind" -}}
{{ .Values.kind | default (ternary "DaemonSet" "Deployment" (empty (include "berth.hosted" .))) }}
{{- end }}

{{/* Not empty on the host's network. A cluster's first node has no other, and no cluster DNS. */}}
{{- define "berth.hostNetwork" -}}
{{- if ternary .Values.hostNetwork (not (include "berth.hosted" .)) (kindIs "bool" .Values.hostNetwork) }}true{{ end -}}
{{- end }}

{{/* Not empty if the roles are rendered. */}}
{{- define "berth.createsRoles" -}}
{{- $rbac := .Values.rbac | default dict }}
{{- if or $rbac.only (and (dig "create" true $rbac) (not (include "berth.hosted" .))) }}true{{ end -}}
{{- end }}

{{/* Not empty if deletions are reported and not made. */}}
{{- define "berth.reportsDeletions" -}}
{{- if eq (.Values.nodeDeletion | default "delete") "report" }}true{{ end -}}
{{- end }}

{{/* Alone, berth takes upstream's lease, so that the two never lead at once. */}}
{{- define "berth.lease" -}}
{{ (.Values.leaderElection).name | default (ternary "berth" "cloud-controller-manager" .Values.sideBySide) }}
{{- end }}

{{/* Not empty if Services are left to another controller. */}}
{{- define "berth.leavesServices" -}}
{{- if or .Values.sideBySide (not (dig "enabled" true (.Values.loadBalancers | default dict))) }}true{{ end -}}
{{- end }}

{{/* Not empty if the cloud config is known to have NSX-T load balancers. Every such config
gives a value to one of two keys, outside a comment. */}}
{{- define "berth.hasNSXBalancers" -}}
{{- $key := `(?im)^[^#;\n]*\b(lb-?service-?id|tier1-?gateway-?path)["']?[ \t]*[:=][ \t]*["']?[/\w]` }}
{{- if or (.Values.loadBalancers).nsxt (regexMatch $key (.Values.cloudConfig.content | default "")) }}true{{ end -}}
{{- end }}

{{/* Not empty if berth serves Services, which on vSphere it can only with NSX-T. */}}
{{- define "berth.servesServices" -}}
{{- $hasBalancers := or (ne .Values.cloud "vsphere") (include "berth.hasNSXBalancers" .) }}
{{- if and $hasBalancers (not (include "berth.leavesServices" .)) }}true{{ end -}}
{{- end }}

{{- define "berth.port" -}}
{{ .Values.securePort | default (ternary 10278 10258 .Values.sideBySide) }}
{{- end }}

{{/* The number of sources that are set for the cloud config. */}}
{{- define "berth.configSources" -}}
{{- with .Values.cloudConfig }}{{ list .content .secret .configMap .hostPath | compact | len }}{{ end -}}
{{- end }}

{{/* Not empty if the cloud config's directory on the host is mounted, and not the file alone. */}}
{{- define "berth.mountsDirectory" -}}
{{- if and .Values.cloudConfig.hostPath .Values.cloudConfig.mountDirectory }}true{{ end -}}
{{- end }}

{{/* The first map of a list of two, with each key of the second replaced, or removed by a null. */}}
{{- define "berth.overlay" -}}
{{- $result := first . }}
{{- range $key, $value := last . }}
{{- $_ := set $result $key $value }}
{{- if kindIs "invalid" $value }}{{ $_ := unset $result $key }}{{ end }}
{{- end }}
{{- toYaml $result }}
{{- end }}
