package follow

// Edit is an edge that is to be there, or no longer.
type Edit struct {
	Edge
	Present bool
}

// Decide returns what comes of a change, given how its follower stands to its followee,
// how many edges of each kind the follower has made, and the most that are allowed.
// These are the rules of a graph. write.lua has them too.
//
// They keep two invariants. Between users of whom one blocks the other there is no
// follow and no request. Nobody both follows a user and asks to.
func Decide(c Change, s Standing, made [Kinds]int, most int) (Result, []Edit) {
	d := decision{Change: c, Standing: s}
	for kind, n := range made {
		d.full[kind] = n >= most
	}
	result := d.decide()
	return result, d.edits
}

type decision struct {
	Change
	Standing
	full  [Kinds]bool
	edits []Edit
}

func (d *decision) decide() Result {
	switch d.Verb {
	case Follow:
		if d.In[KindPrivate].Exists {
			return d.add(KindRequest)
		}
		return d.add(KindFollow)
	case Approve:
		if d.Out[KindRequest].Exists {
			return d.add(KindFollow)
		}
	case Add:
		return d.add(d.Kind)
	case Unfollow:
		return d.end(d.Since, KindFollow, KindRequest)
	case End:
		return d.end(d.Since, d.Kind)
	}
	return Unchanged
}

func (d *decision) add(kind Kind) Result {
	follows := kind == KindFollow || kind == KindRequest
	switch {
	case follows && d.Blocked():
		return Blocked
	case follows && d.Out[KindFollow].Exists:
		return Unchanged
	case kind == KindRequest && d.Out[kind].Exists:
		return StillRequested
	case d.Out[kind].Exists:
		return Unchanged
	case kind == KindRequest && d.full[kind]:
		return CappedRequests
	case d.full[kind]:
		return Capped
	}
	d.edits = append(d.edits, Edit{Edge{d.Follower, d.Followee, d.Since, kind}, true})
	switch kind {
	case KindRequest:
		return Requested
	case KindFollow:
		d.end(Latest, KindRequest)
	case KindBlock:
		d.end(Latest, KindFollow, KindRequest)
		for _, theirs := range []Kind{KindFollow, KindRequest} {
			if tie := d.In[theirs]; tie.Exists {
				d.edits = append(d.edits, Edit{Edge{d.Followee, d.Follower, tie.Since, theirs}, false})
			}
		}
	}
	return Changed
}

// end ends the follower's edges of some kinds, but for those that are newer than a time.
func (d *decision) end(until Seconds, kinds ...Kind) Result {
	result := Unchanged
	for _, kind := range kinds {
		if tie := d.Out[kind]; tie.Exists && tie.Since <= until {
			d.edits = append(d.edits, Edit{Edge{d.Follower, d.Followee, tie.Since, kind}, false})
			result = Changed
		}
	}
	return result
}
