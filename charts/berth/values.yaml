# aws, azure, gce or vsphere. Required.
cloud: ""

# No image is published. Build one with `make image`, and push it to your registry.
image:
  repository: berth
  # The chart's appVersion if empty.
  tag: ""
  # Such as sha256:4f2a..., which is used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Upstream's cloud config, from at most one source. AWS and GCE can do without.
cloudConfig:
  # The text itself (--set-file), which the chart stores in a Secret.
  content: ""
  # A Secret or ConfigMap in the release's namespace, and the key in it.
  secret: ""
  configMap: ""
  key: cloud.conf
  # A file on each control-plane node that user 65532 can read.
  hostPath: ""
  # Only root can read that file, so the pod runs as root, with no capabilities.
  rootOnly: false
  # Mount the file's directory, since a mount of one file never shows its replacement.
  # The pod can then read the files beside it, such as the keys in /etc/kubernetes.
  mountDirectory: false

credentials:
  # A Secret in the release's namespace whose keys become variables, such as
  # AWS_ACCESS_KEY_ID or AZURE_CLIENT_SECRET.
  envSecret: ""
  # The Secrets that the cloud config names, each as {namespace, name}. berth may
  # get these and no others.
  secrets: []

# Restart berth when its cloud config, envSecret, privateCA or kubeconfig changes.
restartOnChange: true

# Authorities to trust beside the public ones, in PEM: a ConfigMap or a Secret in the
# release's namespace, and the key in it.
privateCA:
  configMap: ""
  secret: ""
  key: ca.crt

azure:
  # Sign in with a token of the pod's ServiceAccount. It needs no webhook.
  workloadIdentity:
    enabled: false
    # If empty, the cloud config's aadClientId and tenantId.
    clientID: ""
    tenantID: ""
    # That of the federated credential. Azure's US Government and China clouds have their own.
    audience: api://AzureADTokenExchange

serviceAccount:
  create: true
  # The workload's name if empty.
  name: ""
  annotations: {}

rbac:
  # The roles that these values need. With kubeconfig.secret they belong in the other
  # cluster, and are left out.
  create: true
  # Render the roles and nothing else, for that cluster.
  only: false
  # Who gets the roles, each as {kind, name}, and a ServiceAccount with its namespace.
  # Empty means the pod's ServiceAccount.
  subjects: []

# For a hosted control plane: a Secret in the release's namespace with the kubeconfig of
# the cluster to manage. The pod is then an ordinary one, with no token of its own cluster.
kubeconfig:
  secret: ""
  # Cluster API's key.
  key: value

# Where the pod reaches the API server before kube-proxy or the CNI runs. With no
# host it uses the Service default/kubernetes.
apiServer:
  host: ""
  port: 6443

clusterName: kubernetes
# One range, or one of each family with a comma between.
clusterCIDR: ""
serviceCIDR: ""
# These two need clusterCIDR. Only Azure and GCE allocate.
routes: false
allocateNodeCIDRs: false
cidrAllocatorType: RangeAllocator

# For example [ipv6, ipv4]. Empty leaves it to the cloud config and the cluster.
nodeIPFamilies: []

networkGate:
  # "off", cni or pods.
  kind: "off"
  # The pods that the pods gate waits for.
  namespace: kube-system
  selector: ""

# Taint stopped Nodes and delete dead ones. With false, berth may delete no Node.
lifecycle: true
# With report, berth says which Nodes it would delete, and may delete none.
nodeDeletion: delete

loadBalancers:
  # Serve Services of type LoadBalancer. With false, or with sideBySide, berth leaves
  # them to another controller, and may not read them.
  enabled: true
  # On vSphere: the cloud config has NSX-T load balancers, so the role needs the rights
  # on Services. The chart sees that by itself only in cloudConfig.content.
  nsxt: false

# Run beside upstream's manager, which keeps --controllers=service: berth takes
# the lease "berth" and the port 10278.
sideBySide: false
# 0 means upstream's 10258, or 10278 with sideBySide.
securePort: 0

leaderElection:
  # Empty means upstream's cloud-controller-manager, or berth with sideBySide.
  name: ""
  # Empty means kube-system.
  namespace: ""

metrics:
  # Let a caller that may get /metrics read it. serviceMonitor implies this, unless unauthenticated.
  enabled: false
  # Let whoever reaches the pod read /metrics. With kubeconfig.secret, serviceMonitor needs this.
  unauthenticated: false
  # These two need the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  # Labels for those two, by which a Prometheus may select them.
  labels: {}
  # The matchers that pick this release's series in the alerts, such as job="berth".
  # Empty means those of serviceMonitor, or else every berth's.
  selector: ""
  # So many deletions of Nodes in ten minutes are an alert.
  deletionBurst: 10
  # Where berth's docs/ folder is served, for the alerts' links.
  docsURL: ""
  # A Grafana dashboard in a ConfigMap. Empty labels mean grafana_dashboard: "1".
  dashboard: false
  dashboardLabels: {}

# DaemonSet or Deployment. Empty means a DaemonSet, or a Deployment with kubeconfig.secret.
kind: ""
# A Deployment's. On the host's network each needs a node of its own.
replicas: 1
# Empty replaces one pod at a time.
updateStrategy: {}
# Let a drain take only one of a Deployment's pods at a time.
podDisruptionBudget:
  enabled: false

# Unset, these are true and system-cluster-critical, or false and none with kubeconfig.secret.
hostNetwork: null
priorityClassName: null
# Empty means Default on the host's network, and ClusterFirst off it.
dnsPolicy: ""

# With no nodeSelector and no required node affinity, the pods run on control-plane nodes,
# or on any node with kubeconfig.secret.
nodeSelector: {}
affinity: {}
topologySpreadConstraints: []
# Empty tolerates every taint, or none with kubeconfig.secret.
tolerations: []

# Each key replaces the chart's own, and null removes it.
podSecurityContext: {}
securityContext: {}

# On every object, on the DaemonSet or Deployment, and on the pods.
commonLabels: {}
annotations: {}
podLabels: {}
podAnnotations: {}

# Objects are named RELEASE-berth. These replace "berth", the whole name, and the namespace.
nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""

extraArgs: []
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []
extraTolerations: []
resources:
  requests:
    cpu: 100m
    memory: 160Mi
