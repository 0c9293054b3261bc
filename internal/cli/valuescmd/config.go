package valuescmd

import (
	"cmp"
	"net/url"
	"path"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.internal/berth/internal/running"
)

// carryConfig refers to the place of the cloud config, since its content may be secret.
func (b *builder) carryConfig() {
	b.covered = append(b.covered, "cloud-config")
	for _, secret := range b.settings.Secrets {
		b.allowSecret(secret.Namespace, secret.Name)
	}
	switch {
	case b.settings.ConfigPath != "":
		b.carryConfigFile()
	case len(b.settings.Values("cloud-config-secret-name")) > 0:
		b.carryConfigSecret()
	case b.stock.CloudConfig != "":
		b.missing("the cloud config. Add --set-file cloudConfig.content=%s to `helm install`.", b.stock.CloudConfig)
	}
	b.carryNSXBalancers()
	if gap := b.settings.ConfigGap; gap != nil {
		cause, _, _ := strings.Cut(gap.Error(), "\n")
		b.missing("any Secret or file that the cloud config names: %s. To have them, add --cloud-config with a copy.", cause)
	}
}

// carryNSXBalancers tells the chart what it cannot see in a config that it only refers to.
func (b *builder) carryNSXBalancers() {
	switch {
	case b.settings.Driver.Name != "vsphere":
	case b.settings.Policy.Traits.Services != nil:
		b.values.set("loadBalancers.nsxt", true)
	case b.settings.ConfigGap != nil:
		b.note("If the cloud config has NSX-T load balancers, set loadBalancers.nsxt to true.")
	}
}

func (b *builder) allowSecret(namespace, name string) {
	b.values.add("credentials.secrets", tree{"namespace": namespace, "name": name})
	if b.manager != nil {
		b.noteOwner(running.Secret, namespace, name)
	}
}

func (b *builder) carryConfigFile() {
	// A path that is not known leads to no volume.
	name, _ := b.manager.Expand(b.settings.ConfigPath)
	file := b.manager.Locate(b.ctx, name)
	switch {
	case file.HostPath != "":
		b.values.set("cloudConfig.hostPath", file.HostPath)
		// Nothing tells the file's mode, and root could read it whatever that is.
		b.values.set("cloudConfig.rootOnly", b.runsAsRoot())
		// berth sees no more of the node than the manager did.
		sawFolder := path.Clean(file.Mount.MountPath) != path.Clean(name)
		isSharedFolder := path.Dir(file.HostPath) == "/" || path.Dir(file.HostPath) == "/etc"
		b.values.set("cloudConfig.mountDirectory", sawFolder && !isSharedFolder)
		if !b.runsAsRoot() {
			b.carryUser()
		}
		b.replaced = append(b.replaced, file.Volume.Name)
	case file.Object.Name != "":
		b.referTo("cloudConfig", file)
	default:
		b.missing("the cloud config, which is in no ConfigMap, Secret or file of the node. Add --set-file cloudConfig.content=FILE to `helm install`.")
	}
}

// referTo sets a group of values to a file's object and key, which the chart mounts in its own way.
func (b *builder) referTo(group string, file running.File) {
	kind := "configMap"
	if file.Object.Kind == running.Secret {
		kind = "secret"
	}
	b.values.set(group+"."+kind, file.Object.Name)
	b.values.set(group+".key", file.Key)
	b.replaced = append(b.replaced, file.Volume.Name)
	b.objects = append(b.objects, file.Object)
}

// carryConfigSecret mounts Azure's config Secret. One in another namespace cannot be, so its flags stay.
func (b *builder) carryConfigSecret() {
	name, _ := b.settings.Value("cloud-config-secret-name")
	namespace, _ := b.settings.Value("cloud-config-secret-namespace")
	namespace = cmp.Or(namespace, metav1.NamespaceSystem)
	switch {
	case name == "":
	case b.manager == nil || namespace != b.manager.Namespace:
		b.allowSecret(namespace, name)
	default:
		key, _ := b.settings.Value("cloud-config-key")
		b.covered = append(b.covered, "cloud-config-secret-name", "cloud-config-secret-namespace", "cloud-config-key")
		b.values.set("cloudConfig.secret", name)
		b.values.set("cloudConfig.key", cmp.Or(key, "cloud-config"))
		b.objects = append(b.objects, running.Object{Kind: running.Secret, Name: name})
	}
}

// carryConnection carries the manager's way to its cluster.
func (b *builder) carryConnection() {
	kubeconfig, hasKubeconfig := b.take("kubeconfig")
	master, hasMaster := b.take("master")
	if hasKubeconfig && b.manager != nil {
		if file := b.manager.Locate(b.ctx, kubeconfig); file.Object.Kind == running.Secret {
			b.referTo("kubeconfig", file)
			if hasMaster {
				b.missing("--master. Put that address in the kubeconfig.")
			}
			return
		}
	}
	if hasKubeconfig {
		b.notCarried("--kubeconfig, which is in no Secret. berth uses its ServiceAccount; set apiServer.host if it must start before kube-proxy.")
	}
	if !hasMaster {
		return
	}
	if !strings.Contains(master, "://") {
		master = "https://" + master
	}
	address, err := url.Parse(master)
	if err != nil || address.Scheme != "https" {
		b.missing("--master, which is no https:// address.")
		return
	}
	b.setAPIServer(address.Hostname(), address.Port())
}

// setAPIServer takes no port for 443, which is also what the kubelet gives a pod.
func (b *builder) setAPIServer(host, port string) {
	number, err := strconv.ParseUint(cmp.Or(port, "443"), 10, 16)
	if err != nil {
		b.missing("the API server's address, whose port is no number.")
		return
	}
	b.values.set("apiServer.host", host)
	b.values.set("apiServer.port", number)
}
