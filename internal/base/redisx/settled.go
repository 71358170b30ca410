package redisx

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
)

var errUnsettled = fault.TryAgainf("Redis failed over or moved slots while its keys were being listed; try again once it has settled")

// WhileSettled runs a scan of the caller's own, and fails as [Client.Scan] does if a
// failover or a moving slot may have hidden a key from it.
func (c *Client) WhileSettled(ctx context.Context, scan func() error) error {
	return c.whileSettled(ctx, scan, func(ctx context.Context, node redis.UniversalClient) (string, error) {
		held, err := c.holdings(ctx, node)
		if refusal(err, "NOPERM") {
			return c.visibleHoldings(ctx, node)
		}
		return held, err
	})
}

// whileSettled fails unless the primaries' holdings are the same after a scan as before it, with no slot moving.
func (c *Client) whileSettled(ctx context.Context, scan func() error, holdings question) error {
	before, err := c.askPrimaries(ctx, holdings)
	if err != nil {
		return err
	}
	if err := scan(); err != nil {
		return err
	}
	after, err := c.askPrimaries(ctx, holdings)
	if err == nil && (!slices.Equal(after, before) || strings.Contains(strings.Join(after, ""), "[")) {
		return errUnsettled
	}
	return err
}

// holdings names a server's process and its slots, with those that move in brackets.
func (c *Client) holdings(ctx context.Context, node redis.UniversalClient) (string, error) {
	process, err := runID(ctx, node)
	if err != nil || !c.IsCluster() {
		return process, err
	}
	const firstSlotField = 8
	nodes, err := node.ClusterNodes(ctx).Result()
	for line := range strings.Lines(nodes) {
		if fields := strings.Fields(line); len(fields) >= firstSlotField && strings.Contains(fields[2], "myself") {
			return process + strings.Join(fields[firstSlotField:], " "), nil
		}
	}
	return "", err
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
