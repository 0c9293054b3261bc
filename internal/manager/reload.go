package manager

import (
	"bytes"
	"context"
	"errors"

	"k8s.io/klog/v2"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/settings"
	"berth.internal/berth/internal/version"
)

// stopOnChange ends the manager, for its pod to be restarted, once there is a new cloud
// config that it could start with.
func (m *manager) stopOnChange(ctx context.Context, stop func(), running cloud.Source, secrets settings.SecretReader) {
	config := watchedInput[cloud.Source]{
		running:  running,
		read:     func() (cloud.Source, error) { return m.own.ReadSource(ctx, secrets) },
		equal:    func(a, b cloud.Source) bool { return bytes.Equal(a.Data, b.Data) },
		rehearse: func(source cloud.Source) error { return m.rehearse(source, running, secrets) },
		onUnusable: func(err error) {
			klog.ErrorS(err, "The cloud config has changed, but is not usable. berth keeps the one it has", "source", running.Name)
		},
		onRestored: func() {
			klog.InfoS("The cloud config is again the one that berth runs with", "source", running.Name)
		},
	}
	if config.awaitChange(ctx) {
		klog.InfoS("The cloud config has changed, so berth stops in order to be restarted", "source", running.Name)
		stop()
	}
}

// rehearse takes a config through every step of start-up that could refuse it.
func (m *manager) rehearse(source, running cloud.Source, secrets settings.SecretReader) error {
	// An empty config can be valid, but one that has become empty is being written, or is lost.
	if len(bytes.TrimSpace(source.Data)) == 0 {
		return errors.New("it is empty; restore it, or restart berth if every default is meant")
	}
	if isCutShort(source.Data, running.Data) {
		return errors.New("it is the old one, cut short in the middle of a line; restore it, or restart berth if that is meant")
	}
	setup, err := m.own.ResolveSource(m.drivers, source)
	if err != nil {
		return err
	}
	connection, err := setup.Config.Connect(cloud.Env{UserAgent: version.UserAgent(), Secret: secrets})
	if err != nil {
		return err
	}
	connection.Close()
	return nil
}

// isCutShort tells a write that broke off from an edit that removed the last lines.
func isCutShort(data, whole []byte) bool {
	rest, isStart := bytes.CutPrefix(whole, data)
	restOfLine, _, _ := bytes.Cut(rest, []byte("\n"))
	return isStart && !bytes.HasSuffix(data, []byte("\n")) && len(bytes.TrimSpace(restOfLine)) > 0
}
