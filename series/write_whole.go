package series

import (
	"context"
	"errors"
	"slices"
)

var errOthersRefused = errors.New("a guard refused another sample")

// WriteWhole is [Store.Write], but stores none of the samples if a guard refuses any. Its
// [*WriteError] then has the others as NotStored. A failure of Redis can still leave a part stored.
func (s *Store) WriteWhole(ctx context.Context, samples []Sample) error {
	err := s.write(ctx, samples, live, func(in *instance, admitted []Sample) []error {
		if len(admitted) < len(samples) {
			return slices.Repeat([]error{errOthersRefused}, in.shards.Len())
		}
		return in.writeShared(ctx, admitted)
	})
	if partial, ok := errors.AsType[*WriteError](err); ok && errors.Is(err, errOthersRefused) {
		partial.Err = refusalError(samples, partial.Refused)
	}
	return err
}
