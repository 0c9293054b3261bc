package compare

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// servicesAreAttempted creates Services that a manager may refuse.
func servicesAreAttempted(picks func(Service) bool) Step {
	return Step{Name: "Services being attempted", Do: forServices(picks, createService), Done: forServices(picks, orIsRefused(isServed))}
}

// editsAreAttempted makes edits that a manager may refuse.
func editsAreAttempted(picks func(Service) bool) Step {
	return Step{Name: "edits being attempted", Do: forServices(picks, editService), Done: forServices(picks, orIsRefused(hasTakenEdit))}
}

// orIsRefused lets a warning about the Service count as a manager's answer.
func orIsRefused(isDone func(context.Context, *World, Service) error) func(context.Context, *World, Service) error {
	return func(ctx context.Context, w *World, s Service) error {
		reasons, err := w.warnings(ctx, s.Name)
		if err != nil || len(reasons) > 0 {
			return err
		}
		return isDone(ctx, w, s)
	}
}

// notesWarnings keeps the reasons of the warnings about a Service, as notes keeps facts.
func notesWarnings(service string) Step {
	return Step{Name: "noting warnings", Do: func(ctx context.Context, w *World) error {
		reasons, err := w.warnings(ctx, service)
		w.notes[notePrefix+"service "+service+": warnings"] = strings.Join(reasons, ",")
		return err
	}}
}

// warnings returns the reasons of a manager's warnings about a Service. The API server posts some of its own.
func (w *World) warnings(ctx context.Context, service string) ([]string, error) {
	events, err := w.cluster.ServiceEvents(ctx, service)
	var reasons []string
	for _, event := range events {
		if event.Type == corev1.EventTypeWarning && strings.Contains(event.Reason, "LoadBalancer") {
			reasons = append(reasons, event.Reason)
		}
	}
	slices.Sort(reasons)
	return slices.Compact(reasons), err
}
