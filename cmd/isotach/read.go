package main

import (
	"context"
	"fmt"
	"os"

	"isotach"
	"isotach/fault"
	"isotach/internal/render"
	"isotach/query"
)

func init() {
	register("read", "Answer a request: maps, points, areas and ensemble statistics.", &readCommand{})
}

type readCommand struct {
	target
	Request requestFlags `embed:""`

	Format  render.Format `group:"Output" enum:",table,csv,json,arrow" default:"" placeholder:"FORMAT" help:"table, csv, json or arrow (an IPC stream). The default is a table on a terminal, else CSV."`
	Explain bool          `group:"Output" xor:"action" help:"Show the layouts, tiles and bytes that the request would read, and read nothing."`
	Save    string        `group:"Output" xor:"action" env:"-" placeholder:"NAME" help:"Store the result as this dataset, in one commit."`
	Replace bool          `group:"Output" env:"-" help:"Let --save replace fields that the dataset already has."`
}

func (*readCommand) Help() string {
	return `Lists have commas, and inclusive ranges are FROM..TO. Times are UTC unless they have an offset.

Examples:

  isotach read --store data --dataset demo --variables t2m --units degC --points 30.6,114.3 --member 0
  isotach read --store data --dataset demo --variables t2m --points-file sites.csv --ensemble q10,q50,q90 > plumes.csv
  isotach read --store data --dataset demo --variables 'wind=hypot(u10,v10)' --lead 24h --ensemble 'p>15' --explain
  isotach read --store data --dataset demo --variables t2m --ensemble mean,std --save demo_mean`
}

func (c *readCommand) Run(ctx context.Context) error {
	if c.Replace && c.Save == "" {
		return fault.Invalid.Errorf("--replace only applies to --save")
	}
	out, err := newPrinter(c.Format)
	if err != nil {
		return err
	}
	request, err := c.Request.parse()
	if err != nil {
		return err
	}
	b, err := c.open(ctx, mustExist)
	if err != nil {
		return err
	}
	defer b.Close()

	switch {
	case c.Explain:
		return c.explain(ctx, b, request)
	case c.Save != "":
		return c.save(ctx, b, request)
	}
	return out.print(func(to isotach.Receiver) error { return b.Read(ctx, request, to) })
}

func (c *readCommand) explain(ctx context.Context, b isotach.Client, request *query.Request) error {
	explanation, err := b.Explain(ctx, request)
	if err != nil {
		return err
	}
	if c.Format == render.JSON {
		return printJSON(explanation)
	}
	_, err = fmt.Println(explanation)
	return err
}

func (c *readCommand) save(ctx context.Context, b isotach.Client, request *query.Request) error {
	receipt, err := b.Save(ctx, request, c.Save, c.Replace)
	if err != nil {
		return err
	}
	if c.Format == render.JSON {
		return printJSON(receipt)
	}
	printReceipt(os.Stdout, c.Save, receipt)
	return nil
}
