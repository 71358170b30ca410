package cli

import (
	"bufio"
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
)

func (c *seriesCommands) tail() *cobra.Command {
	cmd := command("tail [SELECTOR]", "Print points as they are written", `
redoubt series tail 'temp{room="A1"}'
redoubt series tail --group alerts --format jsonl
redoubt series tail --group nightly --idle 0s > new.csv`, one("SELECTOR", optional))
	cmd.Long = cmd.Short + `.

A group gets every point written since its first use, at least once, and the
tails in it share the work. Points are acknowledged once they are printed, along
with those that the selector leaves out. With no --group, the tail starts now.`
	request := seriesapi.Tail{OnGap: func(batches int64) {
		c.note("gap: %s of writes left the log unread; export still finds their points", amount.Of(batches, "batch"))
	}}
	addExportFlags(cmd, &request)
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, selector string) error {
		request.Selector, request.Format = selector, c.exportFormat(request.Format)
		return service.Tail(ctx, c.store, request, flushingWriter{c.out})
	})
}

// flushingWriter holds nothing back, and leaves its errors in the buffer for Run.
type flushingWriter struct{ buffer *bufio.Writer }

func (w flushingWriter) Write(p []byte) (int, error) {
	n, err := w.buffer.Write(p)
	if err != nil {
		return n, err
	}
	return n, w.buffer.Flush()
}

func (c *seriesCommands) groups() *cobra.Command {
	cmd := command("groups [STORE]", "List a store's consumer groups, or remove one", `
redoubt series groups sensors
redoubt series groups sensors --remove alerts`, c.storeArgument(optional))
	remove := cmd.Flags().String("remove", "", "remove the group with this `name`")
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		if cmd.Flags().Changed("remove") {
			removed, err := service.RemoveGroup(ctx, c.store, *remove)
			return show(c.app, removed, err, func() { c.println("Removed group %s.", removed.Group) })
		}
		all, err := service.Groups(ctx, c.store)
		return show(c.app, all, err, func() {
			t := c.newTable("GROUP", "UNREAD BATCHES", "PENDING BATCHES")
			for _, g := range all.Groups {
				t.row(g.Name, strconv.FormatInt(g.Unread, 10), strconv.FormatInt(g.Pending, 10))
			}
			t.flush()
		})
	})
}
