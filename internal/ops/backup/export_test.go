package backup

import "context"

func (s *Service) TakeIfDue(ctx context.Context, schedule Schedule) error {
	return s.takeIfDue(ctx, schedule)
}
