package main

import (
	"cmp"
	"math"
	"os"
	"slices"

	"github.com/dustin/go-humanize"

	"isotach/fault"
	"isotach/ingest"
	"isotach/ingest/remote"
	"isotach/ingest/source"
)

// inputFlags say what to read and how. Ingest and inspect share them.
type inputFlags struct {
	Workers           int      `placeholder:"N" help:"The most fields to decode at once. The default is one for each core, as far as 1 GiB allows."`
	MaxUnpacked       string   `default:"4GiB" placeholder:"SIZE" help:"The most that one compressed file or archive may unpack to."`
	Choosing          choosing `embed:"" group:"What to take"`
	Connections       int      `default:"16" group:"Servers" placeholder:"N" help:"The most requests to one server at once."`
	RequestsPerMinute int      `group:"Servers" placeholder:"N" help:"The most requests to one server in a minute. The default is no limit."`
	Unsaid            unsaid   `embed:"" group:"What files leave unsaid"`
	Paths             []string `arg:"" name:"path" sep:"none" help:"Files, folders, addresses, patterns, or - for standard input."`
}

func (f *inputFlags) options(typed typedFlags) (options ingest.Options, err error) {
	limit, err := humanize.ParseBytes(f.MaxUnpacked)
	switch {
	case err != nil || limit == 0 || limit > math.MaxInt64:
		return options, fault.Invalid.Keyf("--max-unpacked", "%q is not a size such as 20GiB", f.MaxUnpacked)
	case f.Workers < 0 || f.Workers > 1024:
		return options, fault.Invalid.Keyf("--workers", "%d is not between 1 and 1024", f.Workers)
	case f.Connections < 1 || f.Connections > 256:
		return options, fault.Invalid.Keyf("--connections", "%d is not between 1 and 256", f.Connections)
	case f.RequestsPerMinute < 0:
		return options, fault.Invalid.Keyf("--requests-per-minute", "it cannot be negative")
	}
	executable, err := os.Executable()
	if err != nil {
		return options, err
	}
	options = ingest.Options{
		Worker: []string{executable, workerName}, Workers: f.Workers, Stdin: os.Stdin, MaxUnpacked: int64(limit),
		Remote: remote.Options{Connections: f.Connections, RequestsPerMinute: f.RequestsPerMinute},
	}
	if options.Settings, err = f.Unsaid.settings(); err != nil {
		return options, err
	}
	if !slices.Contains(typed, "--timezone") {
		options.Optional = source.TimezoneFlag
	}
	options.Choice, err = f.Choosing.choice()
	return options, cmp.Or(err,
		typed.refuseIf(!slices.ContainsFunc(f.Paths, remote.IsAddress), "it is only for addresses, such as https://host/file", "--connections", "--requests-per-minute"),
		typed.refuseIf(f.Unsaid.Period != "", "--period also says what the totals cover: give one of the two", "--restart"))
}

// failures counts what was reported and passed over, and keeps the kind of the first.
type failures struct {
	first fault.Kind
	count int
}

func (f *failures) report(_ string, err error) {
	f.first, f.count = cmp.Or(f.first, fault.KindOf(err)), f.count+1
	warn(err)
}

// err returns nil if nothing failed, or else an error such as "2 failures; the rest is stored", where rest is "stored".
func (f *failures) err(rest string) error {
	if f.count == 0 {
		return nil
	}
	return f.first.Errorf("%s; the rest is %s", count(f.count, "failure"), rest)
}

func redacted(paths []string) (shown []string) {
	for _, path := range paths {
		shown = append(shown, remote.Redact(path))
	}
	return shown
}
