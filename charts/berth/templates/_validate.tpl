{{/* Refuses values that are wrong only together, which a schema cannot word well. */}}
{{- define "berth.validate" -}}
{{- $v := .Values }}
{{- if gt (include "berth.configSources" . | int) 1 }}
{{- fail "cloudConfig: set only one of content, secret, configMap and hostPath" }}
{{- end }}
{{- if and (or $v.cloudConfig.rootOnly $v.cloudConfig.mountDirectory) (not $v.cloudConfig.hostPath) }}
{{- fail "cloudConfig.rootOnly and cloudConfig.mountDirectory need cloudConfig.hostPath, such as /etc/kubernetes/azure.json" }}
{{- end }}
{{- if and (include "berth.mountsDirectory" .) (has (dir $v.cloudConfig.hostPath) (list "/" "/etc" ".")) }}
{{- fail (printf "cloudConfig.hostPath: the pod would see all of %s; give the file a directory of its own, or set cloudConfig.mountDirectory=false" (dir $v.cloudConfig.hostPath)) }}
{{- end }}
{{- if and (or $v.routes $v.allocateNodeCIDRs) (not $v.clusterCIDR) }}
{{- fail "routes and allocateNodeCIDRs need clusterCIDR" }}
{{- end }}
{{- if and (eq $v.networkGate.kind "pods") (not $v.networkGate.selector) }}
{{- fail "networkGate.kind=pods needs networkGate.selector, such as k8s-app=aws-node" }}
{{- end }}
{{- if and ($v.privateCA).configMap ($v.privateCA).secret }}
{{- fail "privateCA: set only one of configMap and secret" }}
{{- end }}
{{- if and (($v.azure).workloadIdentity).enabled (ne $v.cloud "azure") }}
{{- fail "azure.workloadIdentity.enabled needs cloud=azure" }}
{{- end }}
{{- if and ($v.loadBalancers).nsxt (ne $v.cloud "vsphere") }}
{{- fail "loadBalancers.nsxt needs cloud=vsphere" }}
{{- end }}
{{- if and (include "berth.hosted" .) $v.apiServer.host }}
{{- fail "apiServer.host has no effect with kubeconfig.secret; put the address in the kubeconfig" }}
{{- end }}
{{- if and (include "berth.hosted" .) $v.metrics.serviceMonitor (not $v.metrics.unauthenticated) }}
{{- fail "metrics.serviceMonitor: the managed cluster cannot review this cluster's tokens; set metrics.unauthenticated=true, which opens /metrics to whoever reaches the pod" }}
{{- end }}
{{- if and ($v.rbac).only (not ($v.rbac).subjects) }}
{{- fail "rbac.only needs rbac.subjects, such as [{kind: User, name: berth}]: whom the kubeconfig signs in as" }}
{{- end }}
{{- range ($v.rbac).subjects }}
{{- if and (eq .kind "ServiceAccount") (not .namespace) }}
{{- fail (printf "rbac.subjects: the ServiceAccount %q needs a namespace" .name) }}
{{- end }}
{{- end }}
{{- if and ($v.podDisruptionBudget).enabled (ne (include "berth.kind" .) "Deployment") }}
{{- fail "podDisruptionBudget.enabled needs kind=Deployment, since a drain leaves a DaemonSet's pods alone" }}
{{- end }}
{{- end }}
