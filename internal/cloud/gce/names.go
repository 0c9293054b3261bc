package gce

import (
	"errors"
	"regexp"
	"strings"
)

// Text that passes these patterns is safe in a URL, in a filter and on a terminal.
var (
	resourceName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
	// zoneName has three parts or more, which tells a zone from a region.
	zoneName = regexp.MustCompile(`^[a-z][a-z0-9]{0,30}(-[a-z0-9]{1,30}){2,4}$`)
	// projectName takes numbers, and IDs with a domain such as example.com:name.
	projectName = regexp.MustCompile(`^([a-z0-9][-a-z0-9.]{0,252}:)?[a-z0-9][-a-z0-9]{0,62}$`)

	networkLink = regexp.MustCompile(`^(?:(?:.*/)?projects/([^/]+)/|/)?(?:global/)?networks/([^/]+)/?$`)
)

const scheme = "gce"

// ref names an instance.
type ref struct{ project, zone, name string }

func (r ref) providerID() string { return scheme + "://" + r.project + "/" + r.zone + "/" + r.name }

// path is the instance's link without a host, which differs from reply to reply.
func (r ref) path() string {
	return "projects/" + r.project + "/zones/" + r.zone + "/instances/" + r.name
}

func (r ref) check() error {
	switch {
	case !projectName.MatchString(r.project):
		return errors.New("its project is not a project's ID")
	case !zoneName.MatchString(r.zone):
		return errors.New("its zone is not the name of a zone")
	case !resourceName.MatchString(r.name):
		return errors.New("its last part is not the name of an instance")
	}
	return nil
}

func parseProviderID(id string) (ref, error) {
	rest, ok := strings.CutPrefix(id, scheme+"://")
	if !ok {
		return ref{}, errors.New("it does not start with gce://")
	}
	parts := strings.SplitN(rest, "/", 4)
	if len(parts) != 3 {
		return ref{}, errors.New("it does not have three parts")
	}
	name, _, _ := strings.Cut(parts[2], ".")
	r := ref{parts[0], parts[1], name}
	return r, r.check()
}

// parseInstanceLink reads the end of an instance's URL or path.
func parseInstanceLink(link string) (ref, bool) {
	parts := strings.Split(link, "/")
	parts = parts[max(len(parts)-6, 0):]
	if len(parts) != 6 || parts[0] != "projects" || parts[2] != "zones" || parts[4] != "instances" {
		return ref{}, false
	}
	r := ref{parts[1], parts[3], parts[5]}
	return r, r.check() == nil
}

// parseNetwork reads a network's name, path or URL. The project may be left out.
func parseNetwork(s string) (project, name string, ok bool) {
	name = s
	if m := networkLink.FindStringSubmatch(s); m != nil {
		project, name = m[1], m[2]
	}
	return project, name, resourceName.MatchString(name) && (project == "" || projectName.MatchString(project))
}

func networkPath(project, name string) string {
	return "projects/" + project + "/global/networks/" + name
}

func lastElement(link string) string { return link[strings.LastIndex(link, "/")+1:] }

func regionOf(zone string) string { return zone[:max(strings.LastIndex(zone, "-"), 0)] }

func isNumber(project string) bool { return project != "" && strings.Trim(project, "0123456789") == "" }
