// Package timeseries holds conversations with the RESP port of two servers on one store,
// and compares each reply with a naive model's. It has only tests.
//
// If $REDOUBT_TEST_TIMESERIES_URL names a server that has RedisTimeSeries, the module
// judges both Redoubt and the model. For a long run:
//
//	go test ./test/timeseries -conversations 2000 -seed 7
package timeseries
