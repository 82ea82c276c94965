package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/remote"
	"isotach/ingest/source"
	"isotach/internal/small"
	"isotach/store"
)

// This file hands Zarr, Icechunk and Parquet to the Python package, whose libraries read them.

// archiveFlags are the flags that apply to those.
var archiveFlags = []string{
	"--store", "--server", "--token", "--tls-ca", "--dataset", "--analysis", "--open", "--replace", "--layouts", "--published", "--json",
	"--variables", "--levels", "--members", "--leads", "--box", "--missing", "--period",
}

// archiveKind returns "zarr", "icechunk" or "parquet", or nothing for any other path.
func archiveKind(path string) string {
	has := func(name string) bool { _, err := os.Stat(filepath.Join(path, name)); return err == nil }
	extension := strings.ToLower(filepath.Ext(strings.TrimRight(path, "/")))
	switch {
	case has("snapshots") && has("manifests"):
		return "icechunk"
	case extension == ".zarr" || has("zarr.json") || has(".zgroup"):
		return "zarr"
	case extension == ".parquet" || has("_SUCCESS"):
		return "parquet"
	}
	return ""
}

func (c *ingestCommand) namesArchive() bool {
	return !c.Files && slices.ContainsFunc(c.Paths, func(path string) bool { return archiveKind(path) != "" })
}

// archiveEvent is a line that isotach.archives prints: progress, a note, an error or the summary.
type archiveEvent struct {
	Done, Total   int64
	Note, Message string
	Kind          fault.Kind
	Summary       *summary
}

func (c *ingestCommand) ingestArchive(ctx context.Context, typed typedFlags, options store.WriteOptions, settings source.Settings) error {
	started := time.Now()
	if i := slices.IndexFunc(typed, func(flag string) bool { return !slices.Contains(archiveFlags, flag) }); i >= 0 {
		return fault.Invalid.Keyf(typed[i], "it is not for Zarr, Icechunk or Parquet: open the data with xarray, put that right, and give it to ingest in Python")
	}
	if len(c.Paths) > 1 {
		return fault.Invalid.Errorf("Zarr, Icechunk and Parquet are ingested one at a time; for many Parquet files, name their folder NAME.parquet")
	}
	job, err := c.archiveJob(options, settings)
	if err != nil {
		return err
	}
	done, err := runArchives(ctx, job)
	if err != nil {
		return fmt.Errorf("%s: %w", remote.Redact(c.Paths[0]), err)
	}
	done.Read.HasLeads = true // Python has already taken data without leads for an analysis
	return c.summarise(done.Read, done.Receipt, time.Since(started))
}

// archiveJob returns the job as JSON for Python's standard input. Arguments would show tokens and passwords to other users.
func (c *ingestCommand) archiveJob(options store.WriteOptions, s source.Settings) ([]byte, error) {
	if (c.Store == "") == (c.Server == "") {
		return nil, fault.Invalid.Errorf("name either a store with --store FOLDER, or a running gateway with --server URL")
	}
	if len(s.MissingMarks) > 0 {
		return nil, fault.Invalid.Keyf("--missing", "%q is not a number", s.MissingMarks[0])
	}
	var roots []byte
	var err error
	if c.TLSCA != "" {
		if roots, err = os.ReadFile(c.TLSCA); err != nil {
			return nil, fault.Invalid.Keyf("--tls-ca", "%w", err)
		}
	}
	writing := map[string]any{"replace": c.Replace}
	if c.Analysis {
		writing["analysis"] = true
	}
	if c.Layouts != "" {
		writing["layouts"] = c.Layouts
	}
	if options.PublishedAfter > 0 {
		writing["published_after"] = c.Published
	} else if c.Published != "" {
		writing["available"] = c.Published
	}
	choice := map[string]any{
		"variables": s.Variables, "missing": s.Missing, "members": rangesOf(s.Members), "leads": rangesOf(s.Leads),
		"levels": small.Collect(s.Levels, func(l field.Level) []float64 {
			if l.Layer {
				return []float64{l.Value, l.To}
			}
			return []float64{l.Value}
		}),
	}
	if b := s.Box; b != nil {
		choice["box"] = []float64{b.West, b.South, b.East, b.North}
	}
	job := map[string]any{
		"kind": archiveKind(c.Paths[0]), "path": c.Paths[0], "url": c.Store, "token": c.Token, "roots": string(roots),
		"dataset": c.Dataset, "options": writing, "choice": choice, "seal": "complete", "period": nil,
	}
	if c.Server != "" && !strings.Contains(c.Server, "://") {
		job["url"] = "grpc://" + c.Server
	} else if c.Server != "" {
		job["url"] = c.Server
	}
	if c.Open {
		job["seal"] = "none"
	}
	if s.SinceRun {
		job["period"] = "lead"
	} else if s.Period != nil {
		job["period"] = s.Period.Hours()
	}
	return json.Marshal(job)
}

func rangesOf[T ~int32 | ~int64](ranges field.Ranges[T]) [][3]int64 {
	return small.Collect(ranges, func(r field.Range[T]) [3]int64 { return [3]int64{int64(r.From), int64(r.To), int64(r.Step)} })
}

// findPython prefers the one in whose environment the command is installed.
func findPython(executable string) string {
	beside, _ := exec.LookPath(filepath.Join(filepath.Dir(executable), "python3"))
	return cmp.Or(os.Getenv("ISOTACH_PYTHON"), beside, "python3")
}

func runArchives(ctx context.Context, job []byte) (*summary, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// With -P, a file in the current folder cannot pass for a module.
	python := exec.CommandContext(ctx, findPython(executable), "-P", "-m", "isotach.archives") //nolint:gosec // the user's own choice of Python
	python.Env, python.Stdin, python.Stderr = append(os.Environ(), "ISOTACH_BIN="+executable), bytes.NewReader(job), os.Stderr
	python.Cancel, python.WaitDelay = func() error { return python.Process.Signal(os.Interrupt) }, 30*time.Second
	output, err := python.StdoutPipe()
	if err != nil {
		return nil, err
	}
	var last archiveEvent
	var notes []string
	var advice string
	if err = python.Start(); err == nil {
		bar := &progressBar{label: "reading"}
		for events := json.NewDecoder(output); ; {
			var event archiveEvent
			if events.Decode(&event) != nil {
				break
			} else if event.Note != "" {
				notes = append(notes, event.Note)
			} else if last = event; event.Total > 0 {
				bar.set(event.Done, event.Total)
				advice = "\nWhat was committed stays, and the same command goes on from there"
			}
		}
		bar.clear()
		_ = output.Close() // so that Python cannot block on a full pipe
		err = python.Wait()
	}
	switch {
	case last.Summary != nil:
		last.Summary.Read.Notes = notes
		return last.Summary, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%w%s", ctx.Err(), advice)
	case last.Kind != "":
		return nil, last.Kind.Errorf("%s%s", last.Message, advice)
	case advice != "":
		return nil, fault.Unavailable.Errorf("Python ended early (%v)%s", err, advice)
	}
	return nil, fault.Unsupported.Errorf("%s gave no result (%v). Zarr, Icechunk and Parquet are read by the Python package: "+
		"install isotach[zarr], and name its Python in ISOTACH_PYTHON if that is another", python.Path, err)
}
