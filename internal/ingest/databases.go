package ingest

// DatabaseRun says that a batch's samples from First on, up to the next run, came
// under an Influx database name. The name may be empty.
type DatabaseRun struct {
	First int
	Name  string
}
