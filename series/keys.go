package series

import "github.com/redoubt/redoubt/internal/series/keyspace"

func (s *Store) keyspace() *keyspace.Keyspace { return &keyspace.Keyspace{} }
