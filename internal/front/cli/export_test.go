package cli

import "testing"

// ShortenDemo makes serve --demo load so many readings of each sensor, during a test.
func ShortenDemo(t *testing.T, readings int) {
	whole := demoReadings
	demoReadings = readings
	t.Cleanup(func() { demoReadings = whole })
}
