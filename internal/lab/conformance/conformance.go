// Package conformance is the conformance suite that every adapter passes. It holds an
// adapter to the contracts of package cloud, through the adapter's real SDK and its
// cloud's simulator, and knows neither by name.
package conformance

import (
	"slices"
	"testing"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/lab/sim"
)

// Feature is something that only some clouds have. Each one adds checks.
type Feature string

// The features.
const (
	// ProofOfDeletion is a state in which the cloud says that an instance is gone.
	ProofOfDeletion Feature = "proof of deletion"
	// RateLimit is a refusal that can be told from any other failure.
	RateLimit Feature = "rate limit"
	// ScaleSets makes Machine.Pool and Machine.Zoneless mean something.
	ScaleSets Feature = "scale sets"
	// TableWrites changes any number of routes in one call.
	TableWrites Feature = "table writes"
	// NamesakeRoutes lists the routes of a cluster with the default name as cloud.OwnerNamesake.
	NamesakeRoutes Feature = "namesake routes"
	// UncodedRouteQuota refuses a route that does not fit with no known code, so only in words.
	UncodedRouteQuota Feature = "uncoded route quota"
)

type suite struct {
	driver   cloud.Driver
	start    sim.Start
	features []Feature
}

func (s suite) has(f Feature) bool { return slices.Contains(s.features, f) }

// RunRoutes checks only an adapter's routes, for a cloud that has them with one config and not
// with another. As for Run, t must not be parallel.
func RunRoutes(t *testing.T, driver cloud.Driver, start sim.Start, features ...Feature) {
	suite{driver, start, features}.routes(t)
}

// Run checks an adapter's look-ups and, if its simulator has any, its routes. It
// sets environment variables, so t must not be parallel.
func Run(t *testing.T, driver cloud.Driver, start sim.Start, features ...Feature) {
	s := suite{driver, start, features}
	t.Run("Found", s.found)
	t.Run("Absent", s.absent)
	t.Run("Replaced", s.replaced)
	t.Run("Terminated", s.terminated)
	t.Run("Ambiguous", s.ambiguous)
	t.Run("Paged", s.paged)
	t.Run("BatchSize", s.batchSize)
	t.Run("Fresh", s.fresh)
	t.Run("Concurrent", s.concurrent)
	t.Run("WrongAccount", s.wrongAccount)
	t.Run("Claims", s.claims)
	t.Run("MalformedProviderID", s.malformedProviderID)
	t.Run("HostileText", s.hostileText)
	t.Run("OnCall", s.onCall)
	t.Run("Cost", s.cost)
	t.Run("Outage", s.outage)
	t.Run("OneCallFails", s.oneCallFails)
	t.Run("Down", s.down)
	t.Run("Hung", s.hung)
	t.Run("TestInOutage", s.testInOutage)
	if _, ok := s.newWorld(t).Cloud.(sim.Router); ok {
		t.Run("Routes", s.routes)
	}
}
