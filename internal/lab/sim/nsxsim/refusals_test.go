package nsxsim

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
)

func TestRefusalsChangeNothing(t *testing.T) {
	r := newRig(t)
	r.addBalancer()
	must(t, r.Put(pools+"/theirs", object{"_protection": "REQUIRE_OVERRIDE"}))
	before := r.BalancerResources()
	for _, c := range []struct {
		name, method, at, body string
		status                 int
		words                  string
	}{
		{"no revision", "PUT", poolA, `{}`, 400, "500127"},
		{"a stale revision", "PUT", poolA, `{"_revision": 7}`, 412, "604"},
		{"a revision for a new object", "PUT", pools + "/b", `{"_revision": 0}`, 404, "500090"},
		{"a checked patch", "PATCH", poolA + "?enforce_revision_check=true", `{"_revision": 7}`, 412, "604"},
		{"no JSON", "PATCH", poolA, `{`, 400, "not a JSON object"},
		{"an unknown field", "PATCH", poolA, `{"members": [{"ip_address": "10.0.0.1", "ip": ""}]}`, 400, "members[0].ip is unrecognized"},
		{"a port as a number", "PATCH", serverA, serverBody(`, "ports": [80]`), 400, "ports[0] must be"},
		{"a port out of range", "PATCH", serverA, serverBody(`, "ports": ["65536"]`), 400, "ports[0] must be"},
		{"a monitor without a type", "PATCH", monitorA, `{}`, 400, "resource_type is missing"},
		{"another kind's type", "PATCH", poolA, `{"resource_type": "LBService"}`, 400, "must be LBPool"},
		{"an unknown size", "PATCH", serviceA, `{"size": "small"}`, 400, "size must be"},
		{"a long name", "PATCH", poolA, `{"display_name": "` + strings.Repeat("x", 256) + `"}`, 400, "at most 255"},
		{"a long tag", "PATCH", poolA, `{"tags": [{"tag": "` + strings.Repeat("x", 257) + `"}]}`, 400, "at most 256"},
		{"31 tags", "PATCH", poolA, `{"tags": [` + strings.Repeat("{},", 30) + `{}]}`, 400, "0 to 30 items"},
		{"a long ID", "PATCH", pools + "/" + strings.Repeat("x", 256), `{}`, 400, "too long"},
		{"a slash in an ID", "PATCH", pools + "/a%2Fb", `{}`, 404, "258"},
		{"a missing reference", "PATCH", serverA, serverBody(`, "pool_path": "/infra/lb-pools/b"`), 400, "500012"},
		{"a reference of another kind", "PATCH", serverA, serverBody(`, "pool_path": "` + monitorA + `"`), 400, "500012"},
		{"a missing parent", "PATCH", ipPools + "/b/ip-allocations/a", `{}`, 400, "500012"},
		{"a second service on a gateway", "PATCH", services + "/b", `{"connectivity_path": "` + GatewayPath + `"}`, 400, "already has"},
		{"a port that is taken", "PATCH", servers + "/b", serverBody(`, "ports": ["70-90"]`), 400, "already used"},
		{"a server of another family", "PATCH", serverA, serverBody(`, "ip_address": "2001:db8::1"`), 400, "IP version"},
		{"a member of another family", "PATCH", poolA, `{"members": [{"ip_address": "2001:db8::1"}]}`, 400, "IP version"},
		{"a member twice", "PATCH", poolA, `{"members": [{"ip_address": "10.0.0.1"}, {"ip_address": "10.0.0.1"}]}`, 400, "twice"},
		{"a next hop of another family", "PATCH", routeA, strings.Replace(routeBody, "10.0.0.1", "fd00::1", 1), 400, "family"},
		{"a network with host bits", "PATCH", routeA, strings.Replace(routeBody, ".0/24", ".1/24", 1), 400, "network must be"},
		{"a pool in use", "DELETE", poolA, "", 400, "500030"},
		{"a monitor in use", "DELETE", monitorA, "", 400, "500030"},
		{"a service in use", "DELETE", serviceA, "", 400, "500030"},
		{"NSX's own monitor", "DELETE", monitors + "/default-tcp-lb-monitor", "", 400, "289"},
		{"another principal's pool", "PATCH", pools + "/theirs", `{}`, 400, "289"},
		{"a gateway", "DELETE", GatewayPath, "", 405, ""},
		{"a missing object", "GET", pools + "/b", "", 404, "500090"},
		{"the routes of a missing gateway", "GET", gateways + "/b/static-routes", "", 404, "500090"},
		{"the state of a missing object", "GET", entitiesOf(pools + "/b"), "", 404, "500090"},
		{"too large a page", "GET", pools + "?page_size=1001", "", 400, "page_size"},
		{"an unescaped slash", "GET", searchPath + "?query=tags.tag:default/web", "", 400, "Unable to parse"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r.t = t
			r.want(c.status, c.words, c.method, c.at, c.body)
		})
	}
	if after := r.BalancerResources(); !maps.Equal(before, after) || len(r.Routes()) > 0 {
		t.Errorf("got %v and the routes %v\nwant %v", after, r.Routes(), before)
	}
}

func TestAWriteReplacesTheObject(t *testing.T) {
	r := newRig(t)
	read := r.want(http.StatusOK, `"algorithm":"ROUND_ROBIN"`, "PUT", poolA, `{"description": "first"}`)
	r.want(http.StatusOK, `"_revision":1`, "PUT", poolA, read)
	r.want(http.StatusPreconditionFailed, "", "PUT", poolA, read)
	r.patch(poolA, `{}`)
	if pool := r.Get(poolA); pool["description"] != nil || pool["_revision"] != 2.0 {
		t.Errorf("after a PATCH with no field: %v", pool)
	}
	for range 2 {
		r.want(http.StatusOK, "", "DELETE", poolA, "")
	}
}

func TestCapacity(t *testing.T) {
	r := newRig(t)
	r.addBalancer()
	for port := 1; port < 20; port++ {
		r.patch(fmt.Sprint(serverA, port), serverBody(fmt.Sprintf(`, "ports": ["%d"]`, port)))
	}
	udp := serverBody(`, "application_profile_path": "` + profiles + "/" + UDPProfile + `"`)
	r.want(http.StatusBadRequest, "limit of 20", "PATCH", servers+"/udp", udp)
	var members []string
	for i := range 301 {
		members = append(members, fmt.Sprintf(`{"ip_address": "10.1.%d.%d"}`, i/256, i%256))
	}
	r.want(http.StatusBadRequest, "limit of 300", "PATCH", poolA, `{"members": [`+strings.Join(members, ",")+`]}`)
	r.patch(serviceA, `{"size": "MEDIUM", "connectivity_path": "`+GatewayPath+`"}`)
	r.patch(servers+"/udp", udp)

	r.SetRouteQuota(1)
	r.patch(routeA, routeBody)
	r.patch(routeA, routeBody)
	r.want(http.StatusBadRequest, "limit of 1", "PATCH", routeA+"2", routeBody)
}

func TestOnlyTheFirstPageHasTheCount(t *testing.T) {
	r := newRig(t)
	r.SetPageSize(2)
	r.get(profiles, `"cursor":"2","result_count":3`)
	r.get(profiles+"?page_size=1", `"cursor":"1"`)
	if last := r.get(profiles+"?cursor=2", UDPProfile); strings.Contains(last, "cursor") || strings.Contains(last, "result_count") {
		t.Errorf("the last page is %s", last)
	}
}
