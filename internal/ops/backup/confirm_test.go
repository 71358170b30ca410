package backup_test

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/ops/backup"
)

// The first run may have left a store's last step on the primary alone.
func TestAResumedRestoreConfirmsTheStoresThatItKeeps(t *testing.T) {
	s := start(t)
	s.fillSmall()
	s.take(1)
	s.flushAll()
	_, err := s.spied(func(command string) error {
		if strings.HasPrefix(command, "hdel rd:backup:progress") {
			return redis.ErrClosed
		}
		return nil
	}).Restore(s.Context(), backup.Request{})
	s.refused(err, redis.ErrClosed, "unfinished")

	confirmed := 0
	must(s.spied(func(command string) error {
		if strings.HasPrefix(command, "evalsha") && strings.Contains(command, "restored_from") {
			confirmed++
		}
		return nil
	}).Restore(s.Context(), backup.Request{}))
	equal(s, confirmed, 3)
}
