package gate_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/front/gate"
)

const bannedIP, innocentIP, bannedUser = "127.0.0.2", "127.0.0.3", "user-13"

var bannedAddr = netip.MustParseAddr(bannedIP)

func isBanned(_ context.Context, v blocklist.Visitor) bool {
	return v.IP == bannedAddr || v.User == bannedUser
}

func nobody(context.Context, blocklist.Visitor) bool { return false }

// lists has its bans in the list named default, and one more that is empty.
func lists(_ context.Context, name string) gate.Check { return checks[name] }

var checks = map[string]gate.Check{"default": isBanned, "other": nobody}

func prefixes(cidrs ...string) (parsed []netip.Prefix) {
	for _, cidr := range cidrs {
		parsed = append(parsed, netip.MustParsePrefix(cidr))
	}
	return parsed
}

// message is a request as it goes on the wire, free of a client's corrections.
func message(methodAndTarget string, headers ...string) string {
	lines := append([]string{methodAndTarget + " HTTP/1.1", "Host: site.example"}, headers...)
	return strings.Join(lines, "\r\n") + "\r\n\r\n"
}

type reply struct {
	status int
	header http.Header
	body   string
}

// send returns the final reply to a message sent from the address source.
func send(t *testing.T, source, addr, message string) reply {
	t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(source)}}
	conn, err := dialer.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	go func() { _, _ = io.WriteString(conn, message) }() // A refusal may come before the body is read.
	for replies := bufio.NewReader(conn); ; {
		response, err := http.ReadResponse(replies, nil)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil {
			t.Fatal(err)
		}
		if response.StatusCode != http.StatusContinue {
			return reply{response.StatusCode, response.Header, string(body)}
		}
	}
}
