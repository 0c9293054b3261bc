package compare

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.internal/berth/internal/lab/sim"
)

// Record is what a manager left at the end of a scenario. Upstream's are kept as test
// data, so that adoption can be tested where there is no peer.
type Record struct {
	// Commit is the peer's.
	Commit string `json:"commit"`
	Facts  Facts  `json:"facts"`

	Nodes    []corev1.Node    `json:"nodes"`
	Routes   []sim.Route      `json:"routes,omitempty"`
	Services []corev1.Service `json:"services,omitempty"`
	// FirstAddresses holds what each Service had published before its edit.
	FirstAddresses map[string][]string `json:"firstAddresses,omitempty"`
	// ClusterID is the data of GCE's ConfigMap.
	ClusterID map[string]string `json:"clusterID,omitempty"`
	// Balancers is the simulator's own export.
	Balancers json.RawMessage `json:"balancers,omitempty"`
	// States holds the machines that are not running.
	States map[string]sim.State `json:"states,omitempty"`
}

func (w *World) record(ctx context.Context) (Record, error) {
	facts, err := w.Facts(ctx)
	if err != nil {
		return Record{}, err
	}
	nodes, err := w.cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return Record{}, err
	}
	record := Record{Facts: facts, States: map[string]sim.State{}}
	for _, node := range nodes.Items {
		node.ObjectMeta = metav1.ObjectMeta{Name: node.Name, Labels: node.Labels, Annotations: node.Annotations}
		record.Nodes = append(record.Nodes, node)
	}
	if router, hasRoutes := w.cloud.(sim.Router); hasRoutes {
		record.Routes = router.Routes()
	}
	for _, m := range w.members {
		if m.state != sim.Running {
			record.States[m.Machine.Name] = m.state
		}
	}
	if len(w.scenario.Services) == 0 {
		return record, nil
	}
	services, err := w.services(ctx)
	if err != nil {
		return Record{}, err
	}
	for _, service := range services {
		service.ObjectMeta = metav1.ObjectMeta{
			Namespace: service.Namespace, Name: service.Name, UID: service.UID,
			Annotations: service.Annotations, Finalizers: service.Finalizers,
		}
		service.Spec.ClusterIP = ""
		service.Spec.ClusterIPs = nil
		record.Services = append(record.Services, service)
	}
	record.FirstAddresses = w.firstAddresses
	if record.ClusterID, err = w.clusterID(ctx); err != nil {
		return Record{}, err
	}
	record.Balancers, err = w.cloud.(exporter).ExportBalancers()
	return record, err
}

// exporter is a simulator whose load balancers can be moved to another with the same machines.
type exporter interface {
	ExportBalancers() ([]byte, error)
	ImportBalancers([]byte) error
}

func recordPath(dir, cloud string, scenario Scenario) string {
	return filepath.Join(dir, cloud+"-"+scenario.Name+".json")
}

func (r Record) write(dir, cloud string, scenario Scenario) error {
	data, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return os.WriteFile(recordPath(dir, cloud, scenario), append(data, '\n'), 0o600)
}

// ReadRecord reads what --record wrote.
func ReadRecord(dir, cloud string, scenario Scenario) (Record, error) {
	var record Record
	data, err := os.ReadFile(recordPath(dir, cloud, scenario))
	if err != nil {
		return record, err
	}
	return record, json.Unmarshal(data, &record)
}

// Restore puts a new World into a recorded state, and fails if it cannot do so exactly.
func (w *World) Restore(ctx context.Context, record Record) error {
	for _, node := range record.Nodes {
		if err := w.restoreNode(ctx, node); err != nil {
			return err
		}
	}
	for _, route := range record.Routes {
		if err := w.restoreRoute(route); err != nil {
			return err
		}
	}
	for _, service := range record.Services {
		if err := w.restoreService(ctx, service); err != nil {
			return err
		}
	}
	maps.Copy(w.firstAddresses, record.FirstAddresses)
	maps.Copy(w.notes, record.Facts)
	maps.DeleteFunc(w.notes, func(key, _ string) bool { return !isNote(key) })
	if err := w.restoreClusterID(ctx, record.ClusterID); err != nil {
		return err
	}
	if record.Balancers != nil {
		if err := w.cloud.(exporter).ImportBalancers(record.Balancers); err != nil {
			return err
		}
	}
	for machine, state := range record.States {
		if err := w.cloud.SetState(w.member(machine).id, state); err != nil {
			return err
		}
	}
	facts, err := w.Facts(ctx)
	if err != nil {
		return err
	}
	if differences := Differences(record.Facts, facts); len(differences) > 0 {
		return fmt.Errorf("the restored state differs from the record: %+v", differences)
	}
	return nil
}

func (w *World) restoreNode(ctx context.Context, node corev1.Node) error {
	created, err := w.cluster.Client.CoreV1().Nodes().Create(ctx, &node, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	w.memberNamed(node.Name).uid = string(created.UID)
	return nil
}

func (w *World) restoreService(ctx context.Context, service corev1.Service) error {
	created, err := w.cluster.CreateServiceWithUID(ctx, &service)
	if err != nil {
		return err
	}
	created.Status = service.Status
	_, err = w.cluster.Client.CoreV1().Services(created.Namespace).UpdateStatus(ctx, created, metav1.UpdateOptions{})
	return err
}

// restoreRoute has the simulator name the route, because a name may hold a Node's UID,
// which is new. Restore then checks the name against the one that upstream gave.
func (w *World) restoreRoute(route sim.Route) error {
	spec := sim.RouteSpec{CIDR: route.CIDR, By: sim.Upstream}
	for _, m := range w.members {
		if m.id.ProviderID == route.ProviderID {
			spec.To = m.id
			spec.NodeUID = m.uid
		}
	}
	if route.CIDR == operatorsRange {
		// An operator's route belongs to no Node.
		spec.By = sim.Operator
		spec.NodeUID = ""
	}
	return w.cloud.(sim.Router).PutRoute(spec)
}
