package main

import (
	"context"
	"fmt"
	"os"

	"isotach/store"
)

func init() {
	register("seal", "Seal open runs whatever they lack, and build their series layout.", &sealCommand{})
}

type sealCommand struct {
	target
	Dataset string   `required:"" placeholder:"NAME" help:"The dataset that holds the runs."`
	Runs    []string `name:"run" sep:"none" placeholder:"RUN" help:"A time, a range FROM..TO or newest; may be repeated. The default is every open run."`
	Accept  bool     `env:"-" help:"The model has changed: later runs are not to wait for what this one lacks. Needs --run."`
	JSON    bool     `help:"Print the receipt as JSON."`
}

func (*sealCommand) Help() string {
	return `A sealed run is what "latest" means to readers. It can still be added to. "isotach ls" shows a run's gaps.

Examples:

  isotach seal --store data --dataset ens
  isotach seal --store data --dataset ens --run 2027-01-31T12:00
  isotach seal --store data --dataset ens --run 2027-01-31T12:00 --accept`
}

func (c *sealCommand) Run(ctx context.Context) error {
	b, err := c.open(ctx, mustExist)
	if err != nil {
		return err
	}
	defer b.Close()

	runs, err := findRuns(ctx, b, c.Dataset, c.Runs)
	if err != nil {
		return err
	}
	rule := store.SealAll
	if c.Accept {
		rule = store.SealAccept
	}
	receipt, err := b.SealBy(ctx, c.Dataset, runs.times(), rule)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return printJSON(receipt)
	case len(receipt.Runs) == 0:
		fmt.Printf("%s: no open run to seal\n", c.Dataset)
	}
	printOutcomes(os.Stdout, receipt.Runs)
	return nil
}
