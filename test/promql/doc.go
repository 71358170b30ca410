// Package promql runs Prometheus's own PromQL test scripts against a series
// store. It is a module of its own to keep their many dependencies out of Redoubt's.
package promql
