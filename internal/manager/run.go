package manager

import (
	"context"
	"errors"
	"sync"
	"time"

	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/klog/v2"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/controller"
	"berth.internal/berth/internal/controller/board"
	"berth.internal/berth/internal/controller/metrics"
	"berth.internal/berth/internal/settings"
	"berth.internal/berth/internal/status"
	"berth.internal/berth/internal/version"
)

func (m *manager) run(ctx context.Context) error {
	// Some gates decide how the log may be set up.
	gatesErr := utilfeature.DefaultMutableFeatureGate.SetFromMap(m.own.LibraryGates())
	logErr := m.startLogging()
	defer klog.Flush()
	setup, client, err := m.resolve(ctx)
	if err = errors.Join(gatesErr, logErr, err); err != nil {
		return err
	}
	if err := controller.CheckGate(ctx, client, setup.Policy.Gate); err != nil {
		return err
	}
	// Nothing calls the cloud before serve has named the leases and won them.
	leadership := &election{}
	writes := &fence{mayWrite: leadership.mayWrite}
	configMaps := &configMapAccess{client: client.CoreV1()}
	news := board.New(setup.Config.Warnings()...)
	connection, err := setup.Config.Connect(cloud.Env{
		UserAgent:   version.UserAgent(),
		Secret:      settings.Secrets(client),
		ConfigMaps:  settings.ConfigMaps(configMaps.connect),
		MayWrite:    leadership.mayWrite,
		OnAbandoned: func() { writes.abandoned.Store(true) },
		OnCall: func(operation, result string, took time.Duration) {
			metrics.CloudCall(operation, result, took)
			news.CountCall(result)
		},
	})
	if err != nil {
		return err
	}
	defer connection.Close()

	klog.InfoS("Starting berth", "version", version.String(), "cloud", setup.Driver.Name)
	for _, f := range setup.Config.Warnings() {
		klog.Warningf("%s: %s", f.Code, f.Text())
	}
	for _, notice := range setup.Notices {
		klog.Warning(notice)
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watching.Go(func() { paceCollector(ctx) })
	if setup.RestartOnChange && setup.Source.Name != "" {
		watching.Go(func() { m.stopOnChange(ctx, stop, setup.Source, settings.Secrets(client)) })
	}
	if len(m.restartPaths) > 0 {
		watching.Go(func() { stopOnNewFiles(ctx, stop, m.restartPaths, m.rehearseClient) })
	}
	o := m.tuning()
	o.Reader, o.Nodes = client, client.nodes
	o.Cloud, o.Policy, o.WatchLoadBalancers = connection, setup.Policy, setup.WatchLoadBalancers
	if m.dryRun {
		return controller.Run(ctx, o)
	}
	o.Board = news
	self := status.Report{Version: version.String(), Cloud: setup.Driver.Name, Controllers: controllerNames(o.Policy)}
	self.ReportsDeletions = o.Policy.Lifecycle && o.Policy.NodeDeletion.Reports()
	return m.serve(ctx, o, self, leadership, writes, configMaps)
}
