package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"isotach/store"
)

func init() { register("copy", "Copy datasets from one store to another.", &copyCommand{}) }

type copyCommand struct {
	From     string   `required:"" env:"-" placeholder:"STORE" help:"The store to read: a folder, s3://BUCKET/PREFIX, or cassandra://HOST,HOST/KEYSPACE."`
	To       string   `required:"" env:"-" placeholder:"STORE" help:"The store to add to. It is created if it does not exist."`
	Datasets []string `name:"dataset" env:"-" placeholder:"NAME" help:"The datasets to copy. The default is all."`
	Quick    bool     `env:"-" help:"Do not read what the destination has already, and so do not mend it."`
	JSON     bool     `help:"Print what was copied as JSON, by dataset."`
}

func (*copyCommand) Help() string {
	return `It copies only what the destination lacks, and removes nothing there. So run it again to resume, or to bring a
backup up to date. Both stores may be in use. Retention policies are not copied. What is damaged in the
destination is mended from the source. A run that is damaged in the source, or in conflict, is left and named.

Examples:

  isotach copy --from data --to /backup/data
  isotach copy --from data --to cassandra://db1,db2/weather --dataset ens,era5`
}

func (c *copyCommand) Run(ctx context.Context) error {
	from, err := openStore(ctx, c.From, mustExist)
	if err != nil {
		return err
	}
	defer from.Close()
	names, err := chooseDatasets(ctx, from, c.Datasets)
	if err != nil {
		return err
	}
	to, err := createIfMissing.options().OpenStore(ctx, c.To)
	if err != nil {
		return err
	}
	defer to.Close()

	// One dataset's trouble does not keep the others out of a backup.
	all, failures := map[string]store.Copied{}, namelessDatasets(ctx, from, c.Datasets)
	for i := 0; i < len(names) && ctx.Err() == nil; i++ {
		bar := progressBar{label: names[i], countsBytes: true}
		copied, err := to.Copy(ctx, from, names[i], store.CopyOptions{Quick: c.Quick, Progress: bar.set})
		bar.clear()
		if err == nil || len(copied.Left)+copied.Mended > 0 {
			err = errors.Join(err, to.Settle(ctx, names[i], nil))
		}
		if all[names[i]] = copied; !c.JSON {
			fmt.Printf("%s: copied %s (%s), found %s already there\n",
				names[i], count(copied.Fields, noun(copied.Kind)), humanize.Bytes(uint64(copied.Bytes)), humanize.Comma(copied.Unchanged))
		}
		if !c.JSON && copied.Tags > 0 {
			fmt.Printf("%s: copied %s\n", names[i], count(copied.Tags, "tag"))
		}
		if !c.JSON && copied.Mended > 0 {
			fmt.Printf("%s: mended %s in the destination\n", names[i], count(int64(copied.Mended), noun(copied.Kind)))
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("the copy of %s is not whole: %w", names[i], err))
		}
	}
	if failures == nil && len(all) < len(names) {
		failures = ctx.Err()
	}
	if c.JSON {
		return errors.Join(failures, printJSON(all))
	}
	return failures
}

// chooseDatasets returns all of a store's datasets if none is named, and refuses a name that it lacks.
func chooseDatasets(ctx context.Context, st *store.Store, named []string) ([]string, error) {
	all, err := st.Datasets(ctx)
	if err != nil || len(named) == 0 {
		return all, err
	}
	for _, name := range named {
		if !slices.Contains(all, name) {
			if _, err := st.Snapshot(ctx, name, 0); err != nil {
				return nil, err
			}
		}
	}
	return named, nil
}
