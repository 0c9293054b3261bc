package snapshot

import (
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/finding"
)

// ReasonNoSandbox is the kubelet's for a pod that the CNI would not give a network.
const ReasonNoSandbox = "FailedCreatePodSandBox"

// maxEventText leaves a finding room for its own words beside a quotation.
const maxEventText = 1200

// Event is something that was said about a Node, or a warning about a Service, a system pod or its workload.
type Event struct {
	// Kind, Namespace and Name are those of the object. A pod that got no network counts as its Node.
	Kind            Kind
	Namespace, Name string
	Reason, Message string
	Last            time.Time
}

func (b *builder) addEvent(o *corev1.Event) bool {
	last := o.LastTimestamp.Time
	if o.Series != nil {
		last = o.Series.LastObservedTime.Time
	} else if last.IsZero() {
		last = o.EventTime.Time
	}
	b.saw(last)

	about := o.InvolvedObject
	event := Event{Kind: Kind(about.Kind), Namespace: about.Namespace, Name: about.Name, Reason: o.Reason, Last: last}
	switch {
	case event.Kind == Nodes:
		event.Namespace = ""
	case o.Type != corev1.EventTypeWarning:
		return false
	case o.Reason == ReasonNoSandbox && o.Source.Host != "":
		event.Kind, event.Namespace, event.Name = Nodes, "", o.Source.Host
	case event.Kind != Services && !isPlatformNamespace(about.Namespace):
		return false
	}
	event.Message = finding.PrintableWithin(Redact(o.Message), maxEventText)
	key := strings.Join([]string{string(event.Kind), event.Namespace, event.Name, event.Reason}, " ")
	return b.events.putAt(key, uint64(max(last.Unix(), 1)), event)
}

// isPlatformNamespace reports whether a namespace is named like those that CNIs and managers run in.
func isPlatformNamespace(namespace string) bool {
	return isSystemNamespace(namespace) || strings.HasSuffix(namespace, "-system") ||
		strings.HasPrefix(namespace, "kube-") || strings.HasPrefix(namespace, "openshift-")
}

// credentials matches what other programs' errors tend to leak. What its groups match stays. A word
// such as "token" counts only before = or in JSON, since "cannot get token: timed out" holds a cause.
var credentials = regexp.MustCompile(`(?i)(://[^/\s:@]+:)[^/\s@]+(@)|` +
	`(\bbearer\s+|authorization:\s*(?:basic|remote)\s+|(?:csp-auth-token|vmc-?access-?token)\s*[:=]\s*"?)[\w.~+/=-]{8,}|` +
	`((?:password|passwd|token|secret|signature|\bsig|credential|api_?key|access_?key)(?:=|\\?":\s*\\?")|` +
	`(?:password|client_?secret|secret_?(?:access_?)?key):\s*)[^\s"&,;\\]+|` +
	`\bA[KS]IA[A-Z0-9]{16}\b|\beyJ[\w-]+\.[\w-]+\.[\w-]+`)

// Redact hides the credentials in another program's words. Text that it has returned passes unchanged.
func Redact(text string) string {
	return credentials.ReplaceAllString(text, "${1}${3}${4}REDACTED${2}")
}
