package main

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"time"
)

// gatewayVariable makes this program a gateway that asks the gate at that URL. In a process
// of its own, it does not wait behind the goroutines that make the load.
const gatewayVariable = "REDOUBT_BENCH_GATEWAY"

const bannedVisitor = "192.0.2.1"

// actAsGateway prints an empty list once the visitor is refused. It then asks until its input
// ends, and prints how long each answer took.
func actAsGateway(url string) {
	question, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		log.Fatal(err)
	}
	question.Header.Set("X-Forwarded-For", bannedVisitor)
	refused := func() bool {
		answer, err := http.DefaultTransport.RoundTrip(question)
		if err != nil {
			log.Fatal(err)
		}
		defer answer.Body.Close()
		return answer.StatusCode == http.StatusForbidden
	}
	for began := time.Now(); !refused(); time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			log.Fatal("bench: the ban has not reached the gate")
		}
	}
	waits, out := []time.Duration{}, json.NewEncoder(os.Stdout)
	_ = out.Encode(waits) // The reader notices.
	stop := repeat(2*time.Millisecond, func(int) {
		waits = append(waits, timed(func() {
			if !refused() {
				log.Fatal("bench: the gate let a banned visitor in")
			}
		}))
	})
	_, _ = io.Copy(io.Discard, os.Stdin)
	stop()
	_ = out.Encode(waits)
}

// startGateway returns once the gateway is asking. stop returns the times of its answers.
func (s service) startGateway() (stop func() []time.Duration) {
	cmd := s.self(gatewayVariable + "=" + s.base + "/gate/default")
	input, err := cmd.StdinPipe()
	s.check(err)
	output, err := cmd.StdoutPipe()
	s.check(err)
	s.check(cmd.Start())
	var waits []time.Duration
	printed := json.NewDecoder(output)
	s.check(printed.Decode(&waits))
	return func() []time.Duration {
		s.check(input.Close())
		s.check(printed.Decode(&waits))
		s.check(cmd.Wait())
		return waits
	}
}
