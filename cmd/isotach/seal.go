package main

import (
	"context"
	"fmt"
	"os"
)

func init() {
	register("seal", "Declare open runs complete, and build their series layout.", &sealCommand{})
}

type sealCommand struct {
	target
	Dataset string   `required:"" placeholder:"NAME" help:"The dataset that holds the runs."`
	Runs    []string `name:"run" sep:"none" placeholder:"RUN" help:"A time, a range FROM..TO or newest; may be repeated. The default is every open run."`
	JSON    bool     `help:"Print the receipt as JSON."`
}

func (*sealCommand) Help() string {
	return `A sealed run is what "latest" means to readers. It can still be added to. "isotach ls" shows a run's gaps.

Examples:

  isotach seal --store data --dataset ens
  isotach seal --store data --dataset ens --run 2027-01-31T12:00`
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
	receipt, err := b.Seal(ctx, c.Dataset, runs.times())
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
