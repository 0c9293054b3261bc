package cloud

import (
	"net/netip"
	"strings"
)

// Family is an IP family, spelt as Kubernetes spells it.
type Family string

// The IP families.
const (
	IPv4 Family = "IPv4"
	IPv6 Family = "IPv6"
)

// FamilyOf returns the family of an address. An IPv4-mapped address is IPv4.
func FamilyOf(a netip.Addr) Family {
	if a.Unmap().Is4() {
		return IPv4
	}
	return IPv6
}

// ParseFamily reads "ipv4" or "ipv6" in any letter case.
func ParseFamily(s string) (Family, bool) {
	for _, f := range []Family{IPv4, IPv6} {
		if strings.EqualFold(strings.TrimSpace(s), string(f)) {
			return f, true
		}
	}
	return "", false
}

// ParseAddr reads an address as clouds and kubelets print it, and returns it in
// canonical form: no brackets, no zone, and IPv4 never mapped into IPv6.
func ParseAddr(s string) (netip.Addr, error) {
	s = strings.TrimSpace(s)
	if strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") {
		s = s[1 : len(s)-1]
	}
	a, err := netip.ParseAddr(s)
	return a.WithZone("").Unmap(), err
}
