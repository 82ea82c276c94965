package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach"
	"isotach/fault"
	"isotach/ingest/demo"
	"isotach/query/catalog"
	"isotach/store"
)

func init() {
	register("demo", "Generate a synthetic ensemble, and an analysis to verify it against.", &demoCommand{})
}

type demoCommand struct {
	target
	// Not from the environment, where ISOTACH_DATASET would name real data.
	Dataset string `default:"demo" env:"-" placeholder:"NAME" help:"The name of the forecast: demo by default. The analysis is NAME_analysis."`
}

func (*demoCommand) Help() string {
	return `The weather is made up, and the same every time: two global runs of 11 members, out to 120 hours, with
t2m, u10, v10, msl, tp, and t at 850, 500 and 250 hPa.

Example:

  isotach demo --store data && isotach serve --store data`
}

func (c *demoCommand) Run(ctx context.Context) error {
	b, err := c.open(ctx, createIfMissing)
	if err != nil {
		return err
	}
	defer b.Close()
	analysis := c.Dataset + "_analysis"
	for _, dataset := range []string{c.Dataset, analysis} {
		err := b.List(ctx, catalog.Listing{List: "datasets", Dataset: dataset}, onlySynthetic(dataset))
		if err != nil && fault.KindOf(err) != fault.NotFound {
			return err
		}
	}
	fmt.Println("generating synthetic data, which is not real weather")
	if err := generate(ctx, b, c.Dataset, demo.Options{}); err != nil {
		return err
	}
	return generate(ctx, b, analysis, demo.Options{Analysis: true})
}

// onlySynthetic is a receiver of a dataset's row in the catalogue. It keeps made-up fields out of real data.
type onlySynthetic string

func (onlySynthetic) Start(*arrow.Schema) error { return nil }

func (dataset onlySynthetic) Write(batch arrow.RecordBatch) error {
	attributes := batch.Column(batch.Schema().FieldIndices("attributes")[0])
	if attributes.Len() > 0 && !strings.Contains(attributes.ValueStr(0), "synthetic=true") {
		return fault.Conflict.Errorf("the dataset %s exists and is not synthetic: give the demo another name with --dataset", dataset)
	}
	return nil
}

func generate(ctx context.Context, b isotach.Client, dataset string, options demo.Options) error {
	w, err := b.Begin(ctx, dataset, store.WriteOptions{Analysis: options.Analysis, Attributes: demo.Attributes})
	if err != nil {
		return err
	}
	defer w.Abort(ctx) //nolint:errcheck // what a failed abort leaves is never visible, and is swept later
	if err := demo.Generate(ctx, w, options); err != nil {
		return err
	}
	receipt, err := w.Commit(ctx, store.SealAll, nil)
	if err != nil {
		return err
	}
	printReceipt(os.Stdout, dataset+" (synthetic)", receipt)
	return nil
}
