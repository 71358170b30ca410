package redisurl

import (
	"cmp"
	"slices"
	"strings"
)

// Deployment spells which data a URL leads to. It leaves out the login, the options
// and the order of the hosts, which may change while the data stays the same.
func Deployment(url string) (string, error) {
	addr, err := parse(url)
	if err != nil {
		return "", err
	}
	hosts := strings.Join(slices.Sorted(slices.Values(addr.hosts)), ",")
	return strings.TrimSuffix(cmp.Or(addr.socket, hosts)+"/"+cmp.Or(addr.path, addr.query.Get("db"), "0"), "/0"), nil
}
