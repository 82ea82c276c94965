package main

import (
	"context"
	"fmt"

	"isotach"
	"isotach/fault"
	"isotach/internal/render"
	"isotach/query/catalog"
)

func init() {
	register("tag", "Name a snapshot and keep its data, or list the tags.", &tagCommand{})
	register("untag", "Take a tag away.", &untagCommand{})
}

type tagCommand struct {
	target
	Dataset  string `required:"" env:"-" placeholder:"NAME" help:"The dataset."`
	Tag      string `arg:"" optional:"" help:"The name to give. Without it, the dataset's tags are listed."`
	Snapshot int64  `env:"-" placeholder:"N" help:"The commit to tag. The default is the newest."`
	JSON     bool   `help:"Print JSON, for scripts."`
}

func (*tagCommand) Help() string {
	return `A tagged snapshot stays readable whatever expires or is removed later, and "isotach copy" carries it.

Examples:

  isotach tag --store data --dataset ens train-v1
  isotach read --store data --dataset ens --variables t2m --points 30.6,114.3 --snapshot train-v1
  isotach tag --store data --dataset ens`
}

func (c *tagCommand) Run(ctx context.Context) error {
	if c.Tag == "" && c.Snapshot != 0 {
		return fault.Invalid.Keyf("snapshot", "give the name that the snapshot is to have")
	}
	b, err := c.open(ctx, mustExist)
	if err != nil {
		return err
	}
	defer b.Close()
	if c.Tag == "" {
		return c.list(ctx, b)
	}
	tag, err := b.Tag(ctx, c.Dataset, c.Tag, c.Snapshot)
	if err != nil {
		return err
	} else if c.JSON {
		return printJSON(tag)
	}
	fmt.Printf("%s: tagged snapshot %d as %s\n", c.Dataset, tag.Snapshot, tag.Name)
	return nil
}

func (c *tagCommand) list(ctx context.Context, b isotach.Client) error {
	out := printer{format: render.Table}
	if c.JSON {
		out.format = render.JSON
	}
	return out.print(func(to isotach.Receiver) error {
		return b.List(ctx, catalog.Listing{List: "tags", Dataset: c.Dataset}, to)
	})
}

type untagCommand struct {
	target
	Dataset string `required:"" env:"-" placeholder:"NAME" help:"The dataset."`
	Tag     string `arg:"" help:"The tag."`
}

func (*untagCommand) Help() string {
	return `What only the tag has kept is deleted after the grace period.

Example:

  isotach untag --store data --dataset ens train-v1`
}

func (c *untagCommand) Run(ctx context.Context) error {
	b, err := c.open(ctx, mustExist)
	if err != nil {
		return err
	}
	defer b.Close()
	if err := b.Untag(ctx, c.Dataset, c.Tag); err != nil {
		return err
	}
	fmt.Printf("%s: untagged %s\n", c.Dataset, c.Tag)
	return nil
}
