package timeseries

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// reply is a RESP value as it was sent, which a client library would not show.
type reply struct {
	kind  byte // RESP's first byte, or one of the kinds below.
	text  string
	items []reply
}

// The model's own kinds. It leaves the spelling of these to the module to judge.
const (
	anyString = 's'
	anyNumber = 'n'
	// unknown is the model's reply to a command that only the module can judge.
	unknown = 0
)

var (
	ok   = text("OK")
	null = reply{kind: '_'}
)

func text(s string) reply       { return reply{kind: anyString, text: s} }
func failure(s string) reply    { return reply{kind: '-', text: s} }
func refusal(s string) reply    { return failure("ERR TSDB: " + s) }
func integer(n int) reply       { return reply{kind: ':', text: strconv.Itoa(n)} }
func number(x float64) reply    { return reply{kind: anyNumber, text: fmt.Sprint(x)} }
func list(items ...reply) reply { return reply{kind: '*', items: items} }

func texts(all []string) (items []reply) {
	for _, s := range all {
		items = append(items, text(s))
	}
	return items
}

func (r reply) String() string {
	if r.items == nil {
		return fmt.Sprintf("%c%s", r.kind, r.text)
	}
	return fmt.Sprintf("%c%v", r.kind, r.items)
}

// accepts says whether got is the reply r. Numbers may differ by rounding.
func (r reply) accepts(got reply) bool {
	want, wantErr := strconv.ParseFloat(r.text, 64)
	x, err := strconv.ParseFloat(strings.Replace(got.text, "-nan", "nan", 1), 64)
	near := wantErr == nil && err == nil && math.Abs(x-want) <= 1e-7+1e-9*math.Abs(want)
	switch {
	case r.kind == unknown:
		return true
	case r.kind == anyString:
		return strings.ContainsRune("+$", rune(got.kind)) && r.text == got.text
	case r.kind == anyNumber:
		return strings.ContainsRune("+$,", rune(got.kind)) && (near || math.IsNaN(x) && math.IsNaN(want))
	case r.kind != got.kind:
		return false
	case near && x != want && r.kind != ':', r.kind == ',' && near && len(r.text) > 16: // Redis does not always find the fewest digits.
		return true
	}
	return r.text == got.text && slices.EqualFunc(r.items, got.items, reply.accepts)
}

// settled takes out of a command's reply what two correct servers may disagree on.
func (r reply) settled(command string) reply {
	switch strings.ToUpper(command) {
	case "KEYS":
		slices.SortFunc(r.items, func(a, b reply) int { return strings.Compare(a.text, b.text) })
	case "TS.INFO":
		for i := 0; i+1 < len(r.items); i += 2 {
			if slices.Contains([]string{"memoryUsage", "chunkCount", "Chunks"}, r.items[i].text) {
				r.items[i+1] = null
			}
		}
	}
	return r
}

type connection struct {
	net.Conn
	reader *bufio.Reader
}

func dial(t *testing.T, address string, protocol int) connection {
	conn := must(net.Dial("tcp", address))
	t.Cleanup(func() { conn.Close() })
	c := connection{conn, bufio.NewReader(conn)}
	if hello := c.send([]string{"HELLO", strconv.Itoa(protocol)})[0]; hello.kind == '-' {
		t.Fatalf("HELLO: %v", hello)
	}
	return c
}

// send writes the commands as one pipeline, and returns their replies.
func (c connection) send(commands ...[]string) []reply {
	var request []byte
	for _, args := range commands {
		request = fmt.Appendf(request, "*%d\r\n", len(args))
		for _, arg := range args {
			request = fmt.Appendf(request, "$%d\r\n%s\r\n", len(arg), arg)
		}
	}
	must(0, c.SetDeadline(time.Now().Add(time.Minute)))
	must(c.Write(request))
	replies := make([]reply, len(commands))
	for i := range replies {
		var err error
		if replies[i], err = c.read(); err != nil {
			panic(fmt.Sprintf("no reply to %q in %q: %v", commands[i], commands, err))
		}
	}
	return replies
}

func (c connection) read() (reply, error) {
	line, err := c.reader.ReadString('\n')
	if err != nil {
		return reply{}, err
	}
	r := reply{kind: line[0], text: strings.TrimSuffix(line[1:], "\r\n")}
	if !strings.ContainsRune("$=*~%", rune(r.kind)) {
		return r, nil
	}
	n, err := strconv.Atoi(r.text)
	if err != nil || n < 0 {
		return null, err
	}
	if r.kind == '$' || r.kind == '=' {
		body := make([]byte, n+2)
		_, err = io.ReadFull(c.reader, body)
		return reply{kind: r.kind, text: string(body[:n])}, err
	}
	if r.kind == '%' {
		n *= 2
	}
	r.text, r.items = "", make([]reply, n)
	for i := range r.items {
		if r.items[i], err = c.read(); err != nil {
			return r, err
		}
	}
	return r, nil
}
