package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"isotach"
	"isotach/fault"
	"isotach/ingest/source"
	"isotach/micaps/keyspace"
	"isotach/query"
	"isotach/store/bucket"
	"isotach/store/cassandra"
)

func init() {
	register("micaps", "Import a keyspace of MICAPS4, or keep one current.", &micapsCommand{})
}

type micapsCommand struct {
	Import micapsImport `cmd:"" help:"Read a MICAPS4 keyspace into a store."`
	Mirror micapsMirror `cmd:"" help:"Keep a MICAPS4 keyspace current from a store, for clients that speak CQL."`
}

type micapsImport struct {
	From     string      `required:"" env:"-" placeholder:"URL" help:"The keyspace, such as cassandra://db1,db2/micapsdataserver. It is only read."`
	Store    string      `required:"" placeholder:"STORE" help:"The store to add to. It is created if it does not exist."`
	Tables   []string    `name:"table" env:"-" placeholder:"NAME" help:"The tables to read, such as ECMWF_HR. The default is all."`
	Timezone source.Zone `placeholder:"ZONE" help:"The zone of diamond files that leave it open, such as +08:00. Without it, they are kept as files."`
	Replace  bool        `env:"-" help:"Also read the files that the store has, and take those that have changed."`
	JSON     bool        `help:"Print the summary as JSON."`
}

func (*micapsImport) Help() string {
	return `Grids and stations are stored as such, and all else as files. Each comes back under its own path from serve --gds.
Run it again to resume, or to take what has arrived since.

Example:

  isotach micaps import --from cassandra://db1/micapsdataserver --store data --table ECMWF_HR,SURFACE`
}

func (c *micapsImport) Run(ctx context.Context) error {
	if _, err := c.Timezone.Location(); err != nil {
		return err
	}
	session, metadata, err := cassandra.Connect(ctx, c.From, false)
	if err != nil {
		return err
	}
	defer session.Close()
	st, err := openStore(ctx, c.Store, createIfMissing)
	if err != nil {
		return err
	}
	defer st.Close()

	bar, firstFailure := &progressBar{label: "folders"}, fault.Kind("")
	kept := func(err error) {
		bar.clear()
		warn(err)
	}
	did, err := keyspace.Import(ctx, keyspace.Keyspace{Session: session, Metadata: metadata}, st, query.New(st), keyspace.ImportOptions{
		Tables: c.Tables, Timezone: c.Timezone, Replace: c.Replace, Progress: bar.set, Kept: kept,
		Failed: func(err error) {
			if kept(err); firstFailure == "" {
				firstFailure = fault.KindOf(err)
			}
		},
	})
	bar.clear()
	switch {
	case err != nil && did != keyspace.Imported{}:
		return fmt.Errorf("%w\nWhat was committed stays; the same command goes on from there", err)
	case err != nil:
		return err
	case c.JSON:
		err = printJSON(did)
	default:
		fmt.Printf("imported %s, %s and %s; found %d already there\n",
			count(did.Grids, "grid file"), count(did.Stations, "station file"), count(did.Files, "other file"), did.Present)
	}
	if did.Failed > 0 {
		return firstFailure.Errorf("%s could not be stored; the rest is", count(did.Failed, "row"))
	}
	return err
}

type micapsMirror struct {
	Store    string   `required:"" placeholder:"STORE" help:"The store to follow."`
	To       string   `required:"" env:"-" placeholder:"URL" help:"The keyspace, such as cassandra://db1,db2/micapsdataserver. It and its tables are created if need be."`
	Datasets []string `name:"dataset" env:"-" placeholder:"NAME" help:"The datasets to mirror. The default is all, also those that come later."`
	Once     bool     `help:"End when the keyspace is current."`
	MaxSize  string   `default:"15MiB" placeholder:"SIZE" help:"The largest file to write, in gzip. The default, 15MiB, fits Cassandra's defaults."`
}

func (*micapsMirror) Help() string {
	return `It follows commits, replacements and removals until it is stopped, and goes on from there when it is started again.
It neither deletes nor replaces a file that it did not write. Whoever can read the keyspace can read what is mirrored.

Example:

  isotach micaps mirror --store data --to cassandra://db1/micapsdataserver --dataset AIFS`
}

func (c *micapsMirror) Run(ctx context.Context) error {
	maxBytes, err := humanize.ParseBytes(c.MaxSize)
	if err != nil || maxBytes == 0 || maxBytes > 1<<30 {
		return fault.Invalid.Keyf("--max-size", "%q is not a size up to 1GiB, such as 15MiB", c.MaxSize)
	}
	st, err := openStore(ctx, c.Store, mustExist)
	if err != nil {
		return err
	}
	defer st.Close()
	source := isotach.Redact(c.Store)
	if bucket.IsURL(c.Store) {
		source, _, _ = strings.Cut(c.Store, "?") // its parameters say how to reach the store, not which it is
	} else if !cassandra.IsURL(c.Store) {
		if source, err = filepath.Abs(c.Store); err != nil {
			return err
		}
	}
	// A dataset that is missing may be one that was removed, or that is yet to come.
	if _, err := chooseDatasets(ctx, st, c.Datasets); err != nil {
		warn(err)
	}
	session, metadata, err := cassandra.Connect(ctx, c.To, true)
	if err != nil {
		return err
	}
	defer session.Close()

	var firstFailure atomic.Pointer[error]
	mirror, err := keyspace.NewMirror(ctx, keyspace.Keyspace{Session: session, Metadata: metadata}, st, query.New(st), keyspace.MirrorOptions{
		Source: source, Datasets: c.Datasets, MaxBytes: int64(maxBytes),
		Changed: func(dataset string, did keyspace.Mirrored) {
			fmt.Printf("%s: wrote %s, removed %d, left %d that others wrote\n", dataset, count(did.Written, "file"), did.Removed, did.Foreign)
		},
		Trouble: func(err error) {
			firstFailure.CompareAndSwap(nil, &err)
			warn(err)
		},
	})
	if err != nil {
		return err
	}
	if !c.Once {
		mirror.Follow(ctx)
		return nil
	}
	if err := mirror.Sync(ctx); err != nil || firstFailure.Load() == nil {
		return err
	}
	return fault.KindOf(*firstFailure.Load()).Errorf("not every file could be mirrored; the rest is")
}
