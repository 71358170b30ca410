package main

import (
	"database/sql"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
)

// tables is indexed MariaDB tables with no cache, used through prepared statements.
type tables struct {
	*session
	db                                      *sql.DB
	insert, remove, bump, find, count, page *sql.Stmt
}

func (s *session) newTables() *tables {
	t := &tables{session: s, db: s.newDatabase(sqlx.MySQL).Open()}
	t.db.SetMaxOpenConns(linkClients)
	t.db.SetMaxIdleConns(linkClients)
	t.exec(`CREATE TABLE follows (follower BIGINT, followee BIGINT, since INT UNSIGNED NOT NULL,
		PRIMARY KEY (follower, followee), KEY (followee, since))`)
	t.exec(`CREATE TABLE counts (id BIGINT PRIMARY KEY, following INT NOT NULL, followers INT NOT NULL)`)
	prepare := func(query string) *sql.Stmt {
		statement, err := t.db.PrepareContext(s.ctx, query)
		s.check(err)
		return statement
	}
	t.insert = prepare(`INSERT IGNORE INTO follows VALUES (?, ?, UNIX_TIMESTAMP())`)
	t.remove = prepare(`DELETE FROM follows WHERE follower = ? AND followee = ?`)
	t.bump = prepare(`UPDATE counts SET following = following + IF(id = ?, ?, 0), followers = followers + IF(id = ?, ?, 0) WHERE id IN (?, ?)`)
	t.find = prepare(`SELECT COUNT(*) FROM follows WHERE follower = ? AND followee = ?`)
	t.count = prepare(`SELECT following, followers FROM counts WHERE id = ?`)
	t.page = prepare(`SELECT follower, since FROM follows WHERE followee = ? ORDER BY since DESC LIMIT ` + strconv.Itoa(followerPage))
	return t
}

func (t *tables) exec(query string, args ...any) {
	_, err := t.db.ExecContext(t.ctx, query, args...)
	t.check(err)
}

func (t *tables) key(id string) int64 {
	n, err := strconv.ParseInt(id, 10, 64)
	t.check(err)
	return n
}

func (t *tables) load(edges []edge) {
	for batch := range slices.Chunk(edges, 5000) {
		var args []any
		for _, e := range batch {
			args = append(args, t.key(e.follower), t.key(e.followee), e.since.Unix())
		}
		t.exec(`INSERT INTO follows VALUES (?, ?, ?)`+strings.Repeat(`, (?, ?, ?)`, len(batch)-1), args...)
	}
	t.exec(`INSERT INTO counts SELECT follower, COUNT(*), 0 FROM follows GROUP BY follower`)
	t.exec(`INSERT INTO counts SELECT followee, 0, COUNT(*) FROM follows GROUP BY followee ON DUPLICATE KEY UPDATE followers = VALUES(followers)`)
	t.exec(`ANALYZE TABLE follows, counts`)
}

func (t *tables) follow(follower, followee string)   { t.change(t.insert, follower, followee, 1) }
func (t *tables) unfollow(follower, followee string) { t.change(t.remove, follower, followee, -1) }

func (t *tables) change(statement *sql.Stmt, follower, followee string, by int) {
	const deadlock = 1213
	for {
		err := t.transact(statement, t.key(follower), t.key(followee), by)
		if refusal, ok := errors.AsType[*mysql.MySQLError](err); !ok || refusal.Number != deadlock {
			t.check(err)
			return
		}
	}
}

func (t *tables) transact(statement *sql.Stmt, follower, followee int64, by int) error {
	tx, err := t.db.BeginTx(t.ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	result, err := tx.StmtContext(t.ctx, statement).ExecContext(t.ctx, follower, followee)
	if err != nil {
		return err
	}
	if changed, _ := result.RowsAffected(); changed > 0 {
		if _, err := tx.StmtContext(t.ctx, t.bump).ExecContext(t.ctx, follower, by, followee, by, follower, followee); err != nil {
			return err
		}
	}
	return tx.Commit()
}

func (t *tables) follows(follower, followee string) (follows bool) {
	t.check(t.find.QueryRowContext(t.ctx, t.key(follower), t.key(followee)).Scan(&follows))
	return follows
}

func (t *tables) counts(user string) (counts graph.Counts) {
	t.check(t.count.QueryRowContext(t.ctx, t.key(user)).Scan(&counts.Following, &counts.Followers))
	return counts
}

func (t *tables) newestFollowers(user string) []graph.Link {
	rows, err := t.page.QueryContext(t.ctx, t.key(user))
	t.check(err)
	defer rows.Close()
	links := make([]graph.Link, 0, followerPage)
	var follower, since int64
	for rows.Next() {
		t.check(rows.Scan(&follower, &since))
		links = append(links, graph.Link{ID: strconv.FormatInt(follower, 10), Since: time.Unix(since, 0)})
	}
	t.check(rows.Err())
	return links
}
