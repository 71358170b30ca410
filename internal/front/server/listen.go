package server

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"syscall"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Listen binds the address that a flag gives, which must be on loopback unless callers need tokens.
func Listen(flag, address string, hasTokens bool) (net.Listener, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fault.Invalidf("%s %.80q is not HOST:PORT; write it as 127.0.0.1:7379", flag, address)
	}
	if !hasTokens && !isLoopback(host) {
		return nil, fault.Invalidf("%s %.80q is not a loopback address, so callers need tokens; make one with token create and pass --tokens, or use 127.0.0.1", flag, address)
	}
	return listen(flag, address)
}

func listen(flag, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fault.Invalidf("%s is in use; stop what listens there, or choose another port with %s", address, flag)
	} else if err != nil {
		return nil, fault.Invalidf("%s: %w", flag, err)
	}
	return listener, nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}
