package main

import (
	"cmp"
	"context"

	"isotach"
	"isotach/internal/render"
	"isotach/query/catalog"
)

func init() { register("ls", "List datasets, or a dataset's runs, variables or fields.", &lsCommand{}) }

type lsCommand struct {
	target
	What     string `arg:"" optional:"" help:"datasets, runs, variables or fields. The default is runs with --dataset, else datasets."`
	Dataset  string `placeholder:"NAME" help:"The dataset to look into."`
	Runs     string `name:"run" placeholder:"RUN" help:"Only this run: a time, a range FROM..TO, latest or newest; or static, for the fields without a time."`
	Variable string `placeholder:"NAME" help:"Only this variable."`
	JSON     bool   `help:"Print an array of objects, for scripts."`
}

func (*lsCommand) Help() string {
	return `Examples:

  isotach ls --store data
  isotach ls --store data --dataset ens
  isotach ls variables --server grpc://127.0.0.1:8815 --dataset ens --json
  isotach ls fields --store data --dataset ens --run latest --variable t2m`
}

func (c *lsCommand) Run(ctx context.Context) error {
	b, err := c.open(ctx, mustExist)
	if err != nil {
		return err
	}
	defer b.Close()

	listing := catalog.Listing{List: cmp.Or(c.What, "runs"), Dataset: c.Dataset, Run: c.Runs, Variable: c.Variable}
	if c.What == "" && c.Dataset == "" {
		listing.List = "datasets"
	}
	out := printer{format: render.Table}
	if c.JSON {
		out.format = render.JSON
	}
	return out.print(func(to isotach.Receiver) error { return b.List(ctx, listing, to) })
}
