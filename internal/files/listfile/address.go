package listfile

import (
	"fmt"
	"math/bits"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// parseAddress is ban.ParseKey that also drops a port and brackets.
func parseAddress(text string) (ban.Key, error) {
	key, err := ban.ParseKey(ban.IP, text)
	if err == nil {
		return key, nil
	}
	if hostPort, bad := netip.ParseAddrPort(text); bad == nil {
		return ban.ParseKey(ban.IP, hostPort.Addr().String())
	}
	if inner, length, ok := strings.Cut(text, "]"); ok && strings.HasPrefix(inner, "[") && (length == "" || length[0] == '/') {
		return ban.ParseKey(ban.IP, inner[1:]+length)
	}
	if host, mask, ok := strings.Cut(text, "/"); ok && strings.Contains(mask, ".") {
		return withMask(host, mask)
	}
	if first, last, ok := strings.Cut(text, "–"); ok {
		return ban.ParseKey(ban.IP, first+"-"+last)
	}
	return "", err
}

func isAddress(text string) bool {
	if strings.Count(text, ".") < 3 && strings.Count(text, ":") < 2 {
		return false // Spares most cells the making of an error.
	}
	_, err := parseAddress(text)
	return err == nil
}

// addressLike finds what was probably meant as an address.
var addressLike = regexp.MustCompile(`\d\.\d+\.\d+\.|\d{3}\.\d+\.\d|[[:xdigit:]]::|([[:xdigit:]]{1,4}:){4}`)

// withMask returns the network of an address and a netmask or prefix length.
func withMask(host, mask string) (ban.Key, error) {
	if length, ok := maskLength(mask); ok && !strings.Contains(host, ":") {
		mask = strconv.Itoa(length)
	} else if strings.Contains(mask, ".") {
		return "", fmt.Errorf("%.60q is not a netmask of %.60q; write one such as 255.255.255.0, or a CIDR", mask, host)
	}
	return ban.ParseKey(ban.IP, host+"/"+strings.TrimPrefix(mask, "/"))
}

// maskLength reads a netmask of 8 bits or more. Shorter ones pass for addresses.
func maskLength(text string) (int, bool) {
	if !strings.HasPrefix(text, "255.") {
		return 0, false
	}
	key, err := ban.ParseKey(ban.IP, text)
	if err != nil || key.Tag() != ban.TagIPv4 {
		return 0, false
	}
	mask := key.IPv4()
	length := bits.OnesCount32(mask)
	return length, length+bits.TrailingZeros32(mask) == 32
}

func isMask(text string) bool {
	_, ok := maskLength(text)
	return ok
}

// isBlock reports whether two addresses are the ends of a network, as two unrelated
// ones hardly ever are.
func isBlock(first, last string) bool {
	key, err := ban.ParseKey(ban.IP, first+"-"+last)
	if err != nil || !key.IsRange() {
		return false
	}
	from, to := key.Bounds()
	return from.As16()[15] == 0 && to.As16()[15] == 255 || strings.Contains(key.Value(), "/") && from.Next() != to
}

// isSpan also takes two addresses that are in order and differ in their last part only.
func isSpan(first, last string) bool {
	end := strings.LastIndexAny(first, ".:") + 1
	return isBlock(first, last) || strings.HasPrefix(last, first[:end]) && isAddress(first+"-"+last)
}

// keyArena makes the keys of single addresses without an allocation for each.
type keyArena struct{ block strings.Builder }

const arenaBytes = 1024

func (a *keyArena) key(addr netip.Addr) ban.Key {
	key := ban.AppendAddress(make([]byte, 0, 17), addr)
	if a.block.Cap()-a.block.Len() < len(key) {
		a.block.Reset()
		a.block.Grow(arenaBytes)
	}
	a.block.Write(key)
	return ban.Key(a.block.String()[a.block.Len()-len(key):])
}
