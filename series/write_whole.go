package series

import (
	"context"
	"errors"
)

var errOthersRefused = errors.New("a guard refused another sample")

// WriteWhole is [Store.Write], but stores none of the samples if a guard refuses any. Its
// [*WriteError] then has the others as NotStored. A failure of Redis can still leave a part
// stored, and so can a sweep that expires a late sample's time during the call.
func (s *Store) WriteWhole(ctx context.Context, samples []Sample) error {
	err := s.write(ctx, samples, live, func(in *instance, admitted []Sample) sent {
		late, err := in.judge(ctx, admitted)
		if err != nil {
			return in.notSent(err)
		}
		if len(admitted) == len(samples) && !late.Refuse() {
			return in.writeShared(ctx, admitted)
		}
		return sent{in.notSent(errOthersRefused).errs, late}
	})
	if partial, ok := errors.AsType[*WriteError](err); ok && errors.Is(err, errOthersRefused) {
		partial.Err = refusalError(samples, partial.Refused)
	}
	return err
}
