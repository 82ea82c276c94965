package main

import (
	"context"
	"fmt"
)

func init() {
	register("pin", "Keep runs from expiring.", &pinCommand{pinned: true})
	register("unpin", "Let pinned runs expire again.", &pinCommand{})
}

type pinCommand struct {
	target
	Dataset string   `required:"" env:"-" placeholder:"NAME" help:"The dataset that holds the runs."`
	Runs    []string `required:"" name:"run" sep:"none" env:"-" placeholder:"RUN" help:"A time, a range FROM..TO, latest or newest; may be repeated."`

	pinned bool
}

func (*pinCommand) Help() string {
	return `A pinned run keeps both layouts, whatever the policy; "isotach rm" still removes it. It ages all the same, so
it may go soon after it is unpinned.

Examples:

  isotach pin --store data --dataset ens --run 2027-01-28..2027-01-31T18:00
  isotach unpin --store data --dataset ens --run 2027-01-28`
}

func (c *pinCommand) Run(ctx context.Context) error {
	b, err := c.open(ctx, mustExist)
	if err != nil {
		return err
	}
	defer b.Close()
	runs, err := findRuns(ctx, b, c.Dataset, c.Runs)
	if err != nil {
		return err
	}
	if err := b.Pin(ctx, c.Dataset, runs.times(), c.pinned); err != nil {
		return err
	}
	verb := "unpinned"
	if c.pinned {
		verb = "pinned"
	}
	fmt.Printf("%s: %s %s\n", c.Dataset, verb, runs)
	return nil
}
