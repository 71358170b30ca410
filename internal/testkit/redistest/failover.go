package redistest

// Failover is a primary, and a replica whose link can be cut, behind one address.
type Failover struct {
	// Front is what clients connect to, and Link what the replica does.
	Front, Link *Proxy
	Replica     *Server
}

// StartFailover starts a Failover whose Front leads to the primary.
func StartFailover(t TB) *Failover {
	t.Helper()
	primary := Start(t)
	link := StartProxy(t, primary.Addr)
	return &Failover{Front: StartProxy(t, primary.Addr), Link: link, Replica: StartReplica(t, link.Addr)}
}

// Promote puts the replica in the primary's place. What was written after Link was cut is lost.
func (f *Failover) Promote() {
	f.Replica.Promote()
	f.Front.Retarget(f.Replica.Addr)
}
