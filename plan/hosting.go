package plan

import (
	"cmp"
	"fmt"
	"math"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
)

// Hosting is how Redis is run and paid for. A zero field takes its default.
type Hosting struct {
	// Headroom multiplies the data, for fragmentation and for the pages that a fork
	// copies. 1.3 to 1.5 is usual, and the default is 1.4.
	Headroom float64 `json:"headroom"`
	// Copies counts a primary and its replicas. The default is 2.
	Copies int `json:"copies"`
	// NodeBytes is the memory of one server. The default is 16 GiB.
	NodeBytes float64 `json:"node_bytes"`
	// Price is that of 10⁹ bytes of memory for a month. The default is 10.
	Price float64 `json:"price,omitzero"`
	// NodePrice is that of a server for a month. With it, whole nodes are paid for in
	// the place of Price.
	NodePrice float64 `json:"node_price,omitzero"`
	// ColdPrice is that of 10⁹ bytes in an object store for a month. The default is 0.025.
	ColdPrice float64 `json:"cold_price"`
	// Prefix starts every key, a sample's too. The default is "rd".
	Prefix string `json:"-"`
}

const (
	gigabyte  = 1e9
	mostMoney = 1e12
	// mostItems keeps every count of a forecast within an int64.
	mostItems = 1e18
)

// within is false for NaN.
func within(n, least, most float64) bool { return n >= least && n <= most }

func (h Hosting) resolve() (_ Hosting, err error) {
	h.Headroom, h.Copies, h.NodeBytes = cmp.Or(h.Headroom, 1.4), cmp.Or(h.Copies, 2), cmp.Or(h.NodeBytes, 16<<30)
	h.ColdPrice = cmp.Or(h.ColdPrice, 0.025)
	if h.NodePrice == 0 {
		h.Price = cmp.Or(h.Price, 10)
	}
	switch {
	case !within(h.Headroom, 1, 10):
		return h, refuse("headroom", "the headroom cannot be %g; give a factor from 1 to 10, such as 1.4", h.Headroom)
	case h.Copies < 1 || h.Copies > 101:
		return h, refuse("replicas", "a primary cannot have %d replicas; give 0 to 100", h.Copies-1)
	case !within(h.NodeBytes, 10e6, 1e15):
		return h, refuse("node-size", "a node cannot have %g bytes of memory; give 10MB to 1PB", h.NodeBytes)
	case h.Price > 0 && h.NodePrice > 0:
		return h, refuse("node-price", "memory is priced both by the gigabyte and by the node; give one of the two")
	}
	h.Prefix, err = peer.CheckPrefix(h.Prefix)
	return h, cmp.Or(checkMoney("price", h.Price), checkMoney("node-price", h.NodePrice), checkMoney("cold-price", h.ColdPrice), err)
}

// Bill is what it takes to host some data.
type Bill struct {
	DataBytes float64 `json:"data_bytes"`
	// MemoryBytes is the data with its headroom, and TotalBytes that of all copies.
	MemoryBytes float64 `json:"memory_bytes"`
	TotalBytes  float64 `json:"total_bytes"`
	// Primaries is over how many shards the data must be spread. Nodes adds their replicas.
	Primaries int64 `json:"primaries"`
	Nodes     int64 `json:"nodes"`
	// ColdBytes is what lies in an object store.
	ColdBytes float64 `json:"cold_bytes,omitzero"`
	// MonthlyCost is that of Redis and the object store. It leaves out any SQL database.
	MonthlyCost float64 `json:"monthly_cost"`
}

func (h Hosting) bill(data, cold float64) Bill {
	b := Bill{DataBytes: math.Round(data), MemoryBytes: math.Round(data * h.Headroom), ColdBytes: math.Round(cold)}
	b.TotalBytes = b.MemoryBytes * float64(h.Copies)
	b.Primaries = int64(max(math.Ceil(b.MemoryBytes/h.NodeBytes), 1))
	b.Nodes = b.Primaries * int64(h.Copies)
	b.MonthlyCost = b.TotalBytes/gigabyte*h.Price + float64(b.Nodes)*h.NodePrice + b.ColdBytes/gigabyte*h.ColdPrice
	return b
}

// refuse reports bad input under the flag that gives it, by which a form finds the field to mark.
func refuse(flag, format string, args ...any) error {
	return fault.Invalidf("--%s: %s", flag, fmt.Sprintf(format, args...))
}

func checkMoney(flag string, sum float64) error {
	if !within(sum, 0, mostMoney) {
		return refuse(flag, "a price or a budget cannot be %g; give one from 0 to %s", sum, amount.Count(mostMoney))
	}
	return nil
}
