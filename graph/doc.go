// Package graph keeps who follows whom in plain Redis or Valkey, alone or in front
// of a SQL database.
//
// Both directions are stored compactly, with the time of each follow.
// A check, both counts and a first page each take one round trip, however many
// followers an account has. Counts change only with the lists, and a cursor neither
// repeats nor skips while those change.
//
// A graph also keeps blocks, mutes, and the requests to follow private accounts. Once
// [Graph.Block] returns, neither user follows the other, whatever raced with it.
//
// An id is any text of up to [MaxIDBytes]. Decimal numbers of up to 64 bits and
// lower-case UUIDs are stored as binary, and come back as they were given.
//
// [Open] returns a [DB], which does its share of the upkeep until it is closed. Any
// number of processes may use a graph at once, and any may be killed. Everything here
// is safe for concurrent use, except an [Import].
package graph
