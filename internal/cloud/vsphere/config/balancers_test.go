package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"berth.internal/berth/internal/cloud"
)

func TestWhatAClassInherits(t *testing.T) {
	const path = "/infra/lb-app-profiles/p"
	name, id := func(s string) Reference { return Reference{Name: s} }, func(s string) Reference { return Reference{ID: s} }
	for about, c := range map[string]struct {
		section, classes string
		// pool and tcp are those of the class x.
		pool, tcp Reference
	}{
		"all from the section":                      {"ipPoolName: a", "x: {}", name("a"), name("tcp")},
		"its own":                                   {"ipPoolName: a", "x: {ipPoolName: b, tcpAppProfileName: own}", name("b"), name("own")},
		"its ID beats the section's name":           {"ipPoolName: a", "x: {ipPoolId: b}", id("b"), name("tcp")},
		"the section's ID beats its name":           {"ipPoolId: a", "x: {ipPoolName: b}", id("a"), name("tcp")},
		"the section's pool beats that of default":  {"ipPoolName: a", "x: {}, default: {ipPoolName: b}", name("a"), name("tcp")},
		"the pool of default, where there is none":  {"", "x: {}, default: {ipPoolId: b}", id("b"), name("tcp")},
		"its name beats the ID of default":          {"", "x: {ipPoolName: c}, default: {ipPoolId: b}", name("c"), name("tcp")},
		"the profile of default":                    {"ipPoolId: a", "x: {}, default: {tcpAppProfileName: d}", id("a"), name("d")},
		"a path beats a name":                       {"ipPoolId: a, tcpAppProfilePath: " + path, "x: {}", id("a"), id(path)},
		"its profile's name beats the section's ID": {"ipPoolId: a, tcpAppProfilePath: " + path, "x: {tcpAppProfileName: own}", id("a"), name("own")},
	} {
		t.Run(about, func(t *testing.T) {
			text := fmt.Sprintf("loadBalancer: {%s, %s}\nloadBalancerClass: {%s}", balancerKeys, c.section, c.classes)
			got := mustLoad(t, vCenterYAML+managerYAML+text).Balancers.Classes["x"]
			if diff := cmp.Diff(Class{Pool: c.pool, TCPProfile: c.tcp, UDPProfile: name("udp")}, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func manyTags(n int) string {
	tags := []string{"owner: us", "cluster: overridden"}
	for i := range n {
		tags = append(tags, fmt.Sprintf("t%d: v", i))
	}
	return "tags: {" + strings.Join(tags, ", ") + "}"
}

func TestMistakesInBalancers(t *testing.T) {
	with := func(keys string) string { return "loadBalancer: {" + balancerKeys + ", ipPoolName: a, " + keys + "}\n" }
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"a class alone": {"loadBalancerClass: {x: {ipPoolName: a}}", []string{
			"f: loadBalancer.tier1GatewayPath is missing", "size is missing", "tcpAppProfileName is missing", "udpAppProfileName is missing", "ipPoolName is missing",
		}},
		"a size":               {with("size: HUGE"), []string{`f:3: loadBalancer.size is "HUGE"; it must be one of SMALL,`}},
		"a size in lower case": {with("size: large"), nil},
		"two pools":            {with("ipPoolId: b"), []string{"ipPoolName is set beside ipPoolId"}},
		"a path for an ID":     {with("lbServiceId: /infra/lb-services/a"), []string{"lbServiceId is"}},
		"an ID for a path":     {with("tier1GatewayPath: t1, udpAppProfilePath: udp"), []string{"tier1GatewayPath is", "udpAppProfilePath is"}},
		"a group for DLB":      {with("size: DLB, tier1GatewayPath: /infra/domains/default/groups/g"), nil},
		"a group otherwise":    {with("tier1GatewayPath: /infra/domains/default/groups/g"), []string{"tier1GatewayPath is"}},
		"a class's pool":       {with("") + "loadBalancerClass: {x: {ipPoolId: ..}}", []string{"f:4: loadBalancerClass.x.ipPoolId is"}},
		"a class's name":       {with("") + "loadBalancerClass: {" + strings.Repeat("x", 257) + ": {}}", []string{"too long for a tag"}},
		"the most tags":        {with(manyTags(24)), nil},
		"one tag more":         {with(manyTags(25)), []string{"tags adds 25 tags, and NSX has room for 24"}},
		"the longest tag":      {with("tags: {" + strings.Repeat("é", 128) + ": " + strings.Repeat("é", 256) + "}"), nil},
		"a longer tag":         {with("tags: {" + strings.Repeat("k", 129) + ": " + strings.Repeat("v", 257) + "}"), []string{"at most 128", "at most 256"}},
	} {
		t.Run(name, func(t *testing.T) {
			config, err := load(vCenterYAML+managerYAML+c.text, cloud.Options{})
			if err != nil {
				t.Fatal(err)
			}
			wantMistakes(t, config.BalancerMistakes(), c.want...)
			if (config.Balancers == nil) != (c.want != nil) {
				t.Errorf("the balancers are %+v", config.Balancers)
			}
		})
	}
}

func TestTagsInINIThatHaveLostTheirQuotes(t *testing.T) {
	c, err := load("[VirtualCenter \"vc\"]\n[LoadBalancer]\ntags = {\"a\": \"b\"}\n", cloud.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if w := c.Warnings(); len(w) != 1 || !strings.Contains(w[0].Message, "f:3: [LoadBalancer] tags is not a JSON object") {
		t.Errorf("got %+v", w)
	}
}

func TestTheOwnerCanBeReplaced(t *testing.T) {
	c := mustLoad(t, vCenterYAML+managerYAML+"loadBalancer: {"+balancerKeys+", ipPoolId: a, tags: {owner: us}}")
	if diff := cmp.Diff(map[string]string{"owner": "us"}, c.Balancers.Tags); diff != "" {
		t.Error(diff)
	}
}
