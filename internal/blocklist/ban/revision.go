package ban

import "context"

// Head is a revision and its token. A database restored from a backup issues
// revisions again, but with other tokens.
type Head struct {
	Revision int64
	Token    string
}

// Backlog is some revisions in a row.
type Backlog struct {
	// Head is the last of them.
	Head
	// Changes is those of the revisions that are not staged imports.
	Changes []Hashed
	// Imported is the last revision if that is one, and Weight what it may add.
	Imported, Weight int64
	More             bool
}

// Logged is a revision of a list that Redis holds alone, with what SQL needs to go on from it.
type Logged struct {
	Revision
	Token, RequestID, Digest string
}

// Database is what a copy in Redis needs of the SQL database that is its authority.
type Database interface {
	Reader
	Head(context.Context) (Head, error)
	HeadBefore(ctx context.Context, back int64) (Head, error)
	Since(ctx context.Context, after Head) (Backlog, error)
	Size(context.Context) (entries, hashes int64, err error)
	Between(ctx context.Context, start, end Hash) ([]Hashed, error)
	Sweep(ctx context.Context, start, end Hash) ([]Hashed, error)
}
