package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/dustin/go-humanize"

	"isotach"
	"isotach/fault"
	"isotach/query/catalog"
	"isotach/store"
	"isotach/store/retention"
)

func init() {
	register("expire", "Apply retention policies, or say what would go and why.", &expireCommand{})
}

type expireCommand struct {
	target
	Datasets   []string `name:"dataset" placeholder:"NAME" help:"The datasets to apply them to. The default is all."`
	DryRun     bool     `help:"Only say what would go."`
	All        bool     `env:"-" help:"Also list the runs that stay, with the time that they have left."`
	TrustClock bool     `env:"-" help:"Vouch for the clock, so that a long pause or a jump of it counts towards the age of runs at once."`
	Now        bool     `env:"-" help:"Free the space at once, though queries under way may then fail. Needs --store."`
	JSON       bool     `help:"Print the verdicts as JSON, with times and spans in seconds."`
}

func (*expireCommand) Help() string {
	return `"isotach retain" sets a policy; without one, nothing expires. A gateway does the same every ten minutes. Queries
under way finish, and the space comes back after an hour.

Examples:

  isotach expire --store data --dry-run
  isotach expire --store data --dataset ens --dry-run --all
  isotach expire --store data`
}

func (c *expireCommand) Run(ctx context.Context) error {
	b, err := c.open(ctx, mustExist)
	if err != nil {
		return err
	}
	defer b.Close()
	direct, isDirect := b.(*isotach.Store)
	if c.Now && (!isDirect || c.DryRun) {
		return fault.Invalid.Errorf("--now works on a store, and neither through a server nor in a dry run")
	}
	names := datasetNames(c.Datasets)
	if len(names) == 0 {
		if err := b.List(ctx, catalog.Listing{List: "datasets"}, &names); err != nil {
			return err
		}
	}
	expiries, failures := []store.Expiry{}, error(nil)
	for _, name := range names {
		expiry, err := b.Expire(ctx, name, store.ExpireOptions{DryRun: c.DryRun, All: c.All, TrustClock: c.TrustClock})
		if err == nil || len(expiry.Verdicts) > 0 {
			if expiries = append(expiries, expiry); !c.JSON {
				c.print(expiry)
			}
		}
		if err == nil && c.Now && expiry.Policy.Expires() {
			var freed int64
			if freed, err = direct.Purge(ctx, name); !c.JSON {
				fmt.Printf("%s: freed %s\n", name, humanize.Bytes(uint64(freed)))
			}
		}
		failures = errors.Join(failures, err)
	}
	if isDirect && !c.DryRun {
		direct.Tidy(ctx)
	}
	if c.JSON {
		return errors.Join(failures, printJSON(expiries))
	}
	return failures
}

func (c *expireCommand) print(expiry store.Expiry) {
	fmt.Printf("%s: %s\n", expiry.Dataset, expiry.Policy)
	for _, v := range expiry.Verdicts {
		fmt.Printf("  %s  %-9s  %8s  %s\n", v.Run, strings.ReplaceAll(string(v.Fate), "_", " "), humanize.Bytes(uint64(v.Bytes)), v.Why)
	}
	if !expiry.Policy.Expires() {
		return
	}
	if expiry.Doubted > 0 {
		fmt.Printf("%s: the clock has jumped, and %s does not count towards ages yet. If the clock is right, --trust-clock counts it at once\n",
			expiry.Dataset, retention.Span(expiry.Doubted))
	}
	verb := "took"
	if c.DryRun {
		verb = "would take"
	}
	fmt.Printf("%s: expiry %s %s\n", expiry.Dataset, verb, summariseFates(expiry))
}

// summariseFates returns "2 of 9 runs (1.2 GB) and the maps of 1 run".
func summariseFates(expiry store.Expiry) string {
	runs, bytes := map[store.Fate]int{}, map[store.Fate]int64{}
	for _, v := range expiry.Verdicts {
		runs[v.Fate]++
		bytes[v.Fate] += v.Bytes
	}
	var parts []string
	if n := runs[store.Expire]; n > 0 {
		parts = append(parts, fmt.Sprintf("%d of %s (%s)", n, count(expiry.Runs, "run"), humanize.Bytes(uint64(bytes[store.Expire]))))
	}
	if n := runs[store.DropMaps]; n > 0 {
		parts = append(parts, "the maps of "+count(n, "run"))
	}
	if parts == nil {
		return "nothing"
	}
	return strings.Join(parts, " and ")
}

// datasetNames is a receiver of the catalogue's datasets.
type datasetNames []string

func (*datasetNames) Start(*arrow.Schema) error { return nil }

func (d *datasetNames) Write(batch arrow.RecordBatch) error {
	names := batch.Column(batch.Schema().FieldIndices("name")[0]).(*array.String)
	for row := range names.Len() {
		*d = append(*d, strings.Clone(names.Value(row)))
	}
	return nil
}
