package nsxsim

import (
	"net/http"
	"sync/atomic"

	"golang.org/x/time/rate"

	"berth.internal/berth/internal/lab/sim"
)

// The numbers and statuses are documented (Broadcom KB 411782), and the reply for the rate is
// reported. All callers count as one client here. It is assumed that no Retry-After is sent.
const (
	requestsPerSecond = 100
	clientConcurrency = 40
	globalConcurrency = 199
)

type limits struct {
	// rate is nil where the limits are turned off.
	rate     *rate.Limiter
	inFlight atomic.Int32
}

func newLimits(o sim.Options) *limits {
	if o.NoRateLimits {
		return &limits{}
	}
	return &limits{rate: rate.NewLimiter(requestsPerSecond, requestsPerSecond)}
}

// enter counts a request until leave is called, and returns how many there are with it.
func (l *limits) enter() (inFlight int, leave func()) {
	return int(l.inFlight.Add(1)), func() { l.inFlight.Add(-1) }
}

func (l *limits) refusal(user string, inFlight int) *refusal {
	switch {
	case l.rate == nil:
		return nil
	case inFlight > globalConcurrency:
		return refuse(http.StatusServiceUnavailable, codeUnknown, "The server is handling more than %d requests.", globalConcurrency)
	case inFlight > clientConcurrency:
		return refuse(http.StatusTooManyRequests, codeRate, "Client '%s' exceeded concurrency limit of %d", user, clientConcurrency)
	case !l.rate.Allow():
		return rateExceeded(user)
	}
	return nil
}

func rateExceeded(user string) *refusal {
	return refuse(http.StatusTooManyRequests, codeRate, "Client '%s' exceeded request rate of %d per second", user, requestsPerSecond)
}
