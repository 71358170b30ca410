package follow

// Kind is what an edge says of its two users.
type Kind byte

// The numbers are stored.
const (
	KindFollow Kind = iota
	// KindRequest is a follow that waits for approval.
	KindRequest
	KindBlock
	KindMute
	// KindPrivate is an edge from a user to the same user, whose follows need approval.
	KindPrivate
	// Kinds is how many there are.
	Kinds
)

func (k Kind) String() string {
	return [Kinds]string{"follow", "request", "block", "mute", "private"}[k]
}

// Side is one of the two lists that a user has for each kind.
type Side int

const (
	// Following is the edges that the user has made. It is the truth about an edge.
	Following Side = iota
	// Followers is the edges that others have made toward the user.
	Followers
)

// Counts is the length of each side.
type Counts [2]int

// Edge is a follow, or the like of another kind. Follower is always who made it.
type Edge struct {
	Follower, Followee User
	Since              Seconds
	Kind               Kind
}

// EdgeOf returns the edge of which a record in one of a user's lists is an end.
func EdgeOf(kind Kind, u User, side Side, r Record) Edge {
	if side == Following {
		return Edge{u, r.User(), r.Time(), kind}
	}
	return Edge{r.User(), u, r.Time(), kind}
}

// MadeSince reports whether an edge with a time was made after a second, and by now in Unix seconds.
func MadeSince(at, second Seconds, now int64) bool {
	// Another process's clock may be this far ahead. An edge from later still was given its time.
	const clockSlack = 60
	return at > second && int64(at) <= now+clockSlack
}

// Tie is whether an edge exists, and since when.
type Tie struct {
	Exists bool
	Since  Seconds
}

// Tie is that of the record's edge. The empty record, which a search returns for none, has no edge.
func (r Record) Tie() Tie {
	if r == "" {
		return Tie{}
	}
	return Tie{Exists: true, Since: r.Time()}
}

// Standing is every edge between a user and another, by kind. Out has those that the user
// made and In those that the other did, so In[KindPrivate] is the other's privacy.
type Standing struct{ Out, In [Kinds]Tie }

// Blocked reports whether either blocks the other.
func (s Standing) Blocked() bool { return s.Out[KindBlock].Exists || s.In[KindBlock].Exists }
