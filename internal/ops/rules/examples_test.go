package rules_test

import (
	"testing"
	"time"
)

const thresholdExample, silenceExample = "../../../examples/threshold.yml", "../../../examples/silence.yml"

func TestTheThresholdExample(t *testing.T) {
	s := start(t)
	s.serveFrom(t.TempDir(), thresholdExample)
	s.minutes(2, warm, `temp{room="B"} 20`)
	s.expectAlerts("pending TooWarm A")
	s.minutes(6, warm)
	s.minutes(3, cool)
	s.expectEvents(`started rule store default, TooWarm{room="A", severity="warning"}: Room A is at 35.0 °C`)
	s.minutes(4, cool)
	s.expectEvents("ended rule store default, TooWarm")
}

func TestTheSilenceExampleNeverForgetsASensor(t *testing.T) {
	s := start(t)
	const b, c = `temp{room="B"} 20`, `temp{room="C"} 20`
	s.write("default", cool)
	s.advance(3 * 24 * time.Hour)
	s.serveFrom(t.TempDir(), silenceExample)
	s.minutes(2, b, c)
	s.expectAlerts("firing SensorSilent A")
	s.minutes(12, c)
	s.expectAlerts("firing SensorSilent A", "firing SensorSilent B")
	s.expectEvents(`started rule store default, SensorSilent{room="A", severity="warning"}: The sensor in room A`, "started rule")
	for range 3 {
		s.advance(5*24*time.Hour - time.Minute)
		s.write("default", c)
		s.minutes(7, c) // That outlasts the hold after missed evaluations.
	}
	s.expectEvents()
	s.expectAlerts("firing SensorSilent A", "firing SensorSilent B")
	s.minutes(2, cool, c)
	s.expectAlerts("firing SensorSilent B")
}
