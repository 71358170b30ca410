package redisx

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// WhileSettled runs a scan of the caller's own, and fails as [Client.Scan] does if a
// failover or a moving slot may have hidden a key from it.
func (c *Client) WhileSettled(ctx context.Context, scan func() error) error {
	before, err := c.allHoldings(ctx)
	if err != nil {
		return err
	}
	if err := scan(); err != nil {
		return err
	}
	after, err := c.allHoldings(ctx)
	if err == nil && (after != before || strings.Contains(after, "[")) {
		return errUnsettled
	}
	return err
}

func (c *Client) allHoldings(ctx context.Context) (string, error) {
	var mu sync.Mutex
	var all []string
	err := c.EachPrimary(ctx, func(ctx context.Context, node redis.UniversalClient) error {
		held, err := c.holdings(ctx, node)
		if refusal(err, "NOPERM") {
			held, err = c.visibleHoldings(ctx, node)
		}
		mu.Lock()
		defer mu.Unlock()
		all = append(all, held)
		return err
	})
	slices.Sort(all)
	return strings.Join(all, "\n"), err
}

// visibleHoldings is what a user who may only read can tell: which server answers, and which has each slot.
func (c *Client) visibleHoldings(ctx context.Context, node redis.UniversalClient) (string, error) {
	var facts []string
	if connection, err := node.ClientInfo(ctx).Result(); err == nil {
		facts = append(facts, strings.ReplaceAll(connection.LAddr, "[", ""))
	}
	if !c.IsCluster() {
		return strings.Join(facts, " "), nil
	}
	slots, err := node.ClusterSlots(ctx).Result()
	for _, s := range slots {
		facts = append(facts, fmt.Sprintf("%d-%d:%s", s.Start, s.End, s.Nodes[0].ID))
	}
	slices.Sort(facts)
	return strings.Join(facts, " "), err
}
