package edgefile

import (
	"errors"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
)

func TestAFileSaysItsKinds(t *testing.T) {
	expectEach(t, "1>2:block 3>4:block",
		"blocker,blocked\n1,2\n3,4\n", "blocked_id,blocker_id\n2,1\n4,3\n", "blockedUserId,userId\n2,1\n4,3\n", "user_id,blocked_by\n2,1\n4,3\n",
		"1,2,block\n3,4,block\n", "from,to,type,status\n1,2,BLOCK,active\n3,4,block,active\n", `{"src":1,"dst":2,"relation":"blocks"}`+"\n"+`{"src":3,"dst":4,"relation":"blocks"}`)
	expectEach(t, "1>2 3>4:request",
		"follower,followee,status\n1,2,accepted\n3,4,pending\n", "follower,followee,type,state\n1,2,follow,active\n3,4,follow,Pending\n",
		"follower,followee,is_pending\n1,2,f\n3,4,t\n", "follower,followee,approved\n1,2,1\n3,4,0\n",
		"requester,addressee,friendship_status\n1,2,accepted\n3,4,pending\n", "user1,user2,blocked,pending\n1,2,0,0\n3,4,0,1\n")
	expectEach(t, "1>2:mute 1!2:mute 1>2:block 1!2:block 1>2:request 1!2:request 1>2 1>1:private",
		"action,follower,followee\nmute,1,2\nunmute,1,2\nblock,1,2\nunblock,1,2\nrequest,1,2\nreject,1,2\nfollow,1,2\nprivate,1,\n")

	expectEach(t, "1>2 3>4", "follower,followee,muted\n1,2,true\n3,4,false\n", "source,target,blocked\n1,2,0\n3,4,0\n")

	expect(t, "1,2,add\n3,4,remove\n", Options{Kind: "mute"}, "1>2:mute 3!4:mute")
	expect(t, "from,to,status\n1,2,blocked\n", Options{Kind: "Blocks"}, "1>2:block")
	expect(t, "bob@x.org\n", Options{Follower: "ann", Kind: "block"}, "ann>bob@x.org:block")
	expect(t, "bob@x.org\n", Options{Follower: "ann", Kind: "follow"}, "ann>bob@x.org")
	expect(t, "Account address,Hide notifications\nbob@x.org,true\n", Options{Follower: "ann"}, "ann>bob@x.org:mute")
	expect(t, "7\n8\n", Options{Kind: "private"}, "7>7:private 8>8:private")
	expect(t, "user_id\n7\n", Options{Kind: "private"}, "7>7:private")
	expect(t, "follower,followee,status\n1,2,0\n3,4,1\n", Options{Kind: "follow"}, "1>2 3>4")
}

func TestAKindThatComesLateIsRead(t *testing.T) {
	const many = table.HeadLines + 10
	follow, block := `{"follower":"1","followee":"2"}`+"\n", `{"kind":"block","from":"3","to":"4"}`+"\n"
	for text, want := range map[string]string{
		"follower,followee,type,status\n" + strings.Repeat("1,2,follow,accepted\n", many) + "3,4,follow,pending\n": "3>4:request",
		"follower,followee,type\n" + strings.Repeat("1,2,\n", many) + "3,4,mute\n":                                 "3>4:mute",
		strings.Repeat(follow, many) + block:                                                                       "3>4:block",
		strings.Repeat(follow, many) + `{"kind":"private","from":"3","to":""}`:                                     "3>3:private",
		strings.Repeat(block, many) + follow:                                                                       "1>2",
		strings.Repeat(`{"kind":"private","from":"3","to":""}`+"\n", many) + block:                                 "3>4:block",
	} {
		rows, summary, err := readAll(text, Options{})
		if err != nil || len(rows) != many+1 || spell(rows[many:]) != want {
			t.Errorf("%q gave %d rows, %v, %+v; want %s last", text[len(text)-60:], len(rows), err, summary.Faults, want)
		}
	}
}

func TestASignOfAnotherKindStopsTheImport(t *testing.T) {
	for _, c := range []struct {
		name, text string
		options    Options
		want       string
	}{
		{"dump/blocks.csv", "account_id,target_account_id\n1,2\n", Options{}, "is named"},
		{"follow_requests.csv", "1,2\n", Options{}, "is named"},
		{"", "bob@x.org\ncy@y.org\n", Options{Follower: "ann"}, "Mastodon's export of blocks"},
		{"", "requester_id,recipient_id\n1,2\n", Options{}, "a column is named"},
		{"", "user_id,target_id,blocked_at\n1,2,2026-01-02\n", Options{TimeColumn: "3"}, "a column is named"},
		{"", "follower,followee,requested_at\n1,2,2026-01-02\n", Options{TimeColumn: "3"}, "a column is named"},
		{"", "user_id,target_id,block_reason\n1,2,spam\n", Options{}, "a column is named"},
		{"", "account_id,target_account_id,hide_notifications\n1,2,t\n", Options{}, "a column is named"},
		{"", "user_id,ignored_user_id\n1,2\n", Options{FollowerColumn: "1", FolloweeColumn: "2"}, "a column is named"},
		{"", `{"blocks":[{"from":1,"to":2}]}`, Options{}, "the array is named"},
		{"", "Blocked users\n\nsource,target\n1,2\n3,4\n", Options{}, "line 1 says"},
		{"user_blacklist.csv", "1,2\n", Options{}, "is named"},
		{"blocks.csv", "source,target,confirmed\n1,2,true\n", Options{}, "is named"},
		{"", "follower,followee,status\n1,2,0\n3,4,1\n", Options{}, "holds codes"},
		{"", "follower,followee,status\n1,2,blocked\n", Options{}, "which of the two"},
		{"", "follower,followee,blocked\n1,2,true\n", Options{}, "which of the two"},
		{"", "follower,followee,status\n1,2,PENDING_APPROVAL\n", Options{}, "may mean"},
		{"", "1,2,follow\n", Options{Kind: "block"}, "does not fit"},
		{"", "1,2\n", Options{Kind: "friend"}, "is unknown"},
		{"", "follower,followee,kind\n1,2,private\n", Options{}, "names both"},
	} {
		_, err := Read(c.name, strings.NewReader(c.text), c.options, func(row Row) error { t.Errorf("%q gave %+v", c.text, row); return nil })
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q gave %v; want %q", c.text, err, c.want)
		}
	}
	if summary, err := Read("blocks/blockchain.csv", strings.NewReader("1,2\n"), Options{}, func(Row) error { return nil }); err != nil || summary.Read != 1 {
		t.Errorf("a name that only starts like a kind gave %v", err)
	}
}
