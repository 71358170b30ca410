// Package faults breaks real servers and real redoubt processes under load, and checks
// every answer against a ledger of what was acknowledged. It has only tests.
// docs/internals/fault-tests.md says what they show; "make faults" runs them at full length.
package faults
