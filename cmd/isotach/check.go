package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"

	"isotach/fault"
	"isotach/store"
)

func init() {
	register("check", "Verify every tile of a store, and name the damaged ones.", &checkCommand{})
}

type checkCommand struct {
	Store    string   `required:"" placeholder:"STORE" help:"The store to check: a folder, s3://BUCKET/PREFIX, or cassandra://HOST,HOST/KEYSPACE."`
	Datasets []string `name:"dataset" env:"-" placeholder:"NAME" help:"The datasets to check. The default is all."`
	Mend     bool     `env:"-" help:"First mend what is damaged, from the other layout and the second copy of the catalogue."`
	From     string   `aliases:"backup" env:"-" placeholder:"STORE" help:"A backup to mend from as well. Needs --mend."`
	JSON     bool     `help:"Print a line of JSON for each damage, and nothing else."`
}

func (*checkCommand) Help() string {
	return `It reads all that the store holds, and without --mend changes nothing. The store may be in use. Damage gives the
exit code 8. To mend what --mend cannot, give it a backup, or ingest the same files again with --replace.

Examples:

  isotach check --store data
  isotach check --store data --dataset ens --json
  isotach check --store data --dataset ens --mend
  isotach check --store data --mend --from /backup/data`
}

func (c *checkCommand) Run(ctx context.Context) error {
	if c.From != "" && !c.Mend {
		return fault.Invalid.Errorf("--from names a backup to mend from, so it needs --mend")
	}
	st, err := openStore(ctx, c.Store, mustExist)
	if err != nil {
		return err
	}
	defer st.Close()
	names := c.Datasets
	if !c.Mend || len(names) == 0 { // mending finds a dataset whose record is lost
		if names, err = chooseDatasets(ctx, st, c.Datasets); err != nil {
			return err
		}
	}
	var backup *store.Store
	if c.From != "" {
		if backup, err = openStore(ctx, c.From, mustExist); err != nil {
			return err
		}
		defer backup.Close()
	}
	failures := namelessDatasets(ctx, st, c.Datasets)
	report := func(damage store.Damage) { fmt.Println(damage) }
	if c.JSON {
		report = func(damage store.Damage) { _ = json.NewEncoder(os.Stdout).Encode(damage) } // the exit code still shows damage
	}
	for _, name := range names {
		if c.Mend {
			// The check goes on to name whatever damage has stopped the mending.
			if err := c.mend(ctx, st, backup, name); err != nil && fault.KindOf(err) != fault.Corrupt {
				return errors.Join(failures, err)
			}
		}
		checked, err := st.Check(ctx, name, report)
		if err != nil {
			return errors.Join(failures, err)
		}
		if checked.Damaged > 0 {
			failures = errors.Join(failures, fault.Corrupt.Errorf("dataset %q is damaged in %s", name, count(checked.Damaged, "place")))
		}
		if !c.JSON {
			fmt.Printf("%s: checked %s in %s (%s), %s damaged\n", name,
				count(checked.Fields, noun(checked.Kind)), count(checked.Tiles, "tile"), humanize.Bytes(uint64(checked.Bytes)), humanize.Comma(checked.Damaged))
		}
	}
	return failures
}

func (c *checkCommand) mend(ctx context.Context, st, backup *store.Store, name string) error {
	mended, err := st.MendFrom(ctx, backup, name)
	if !c.JSON && mended.Catalogue {
		fmt.Printf("%s: wrote the catalogue anew\n", name)
	}
	if !c.JSON && mended.Fields > 0 {
		fmt.Printf("%s: mended %s\n", name, count(int64(mended.Fields), "field"))
	}
	if err != nil {
		return err
	}
	return st.BuildSeries(ctx, name, nil)
}

// namelessDatasets returns an error if all datasets are wanted, and some have lost their names.
func namelessDatasets(ctx context.Context, st *store.Store, named []string) error {
	if len(named) > 0 {
		return nil
	}
	nameless, err := st.Nameless(ctx)
	if nameless > 0 {
		return fault.Corrupt.Errorf("the store has the data of %s whose name was lost with isotach.db: restore each with isotach check --dataset NAME",
			count(int64(nameless), "dataset"))
	}
	return err
}
