package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"

	"isotach"
	"isotach/fault"
	"isotach/internal/render"
	"isotach/store"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// count returns "1 run" or "1,200 runs".
func count[T int | int64](n T, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), noun, "")
}

// noun names what is counted in a dataset of that kind.
func noun(kind store.Kind) string {
	return cmp.Or(map[store.Kind]string{store.Stations: "report", store.Files: "file"}[kind], "field")
}

// printReceipt tells people what a commit did.
func printReceipt(w io.Writer, dataset string, receipt store.Receipt) {
	fmt.Fprintf(w, "%s: added %s (%s)", dataset, count(receipt.Added, noun(receipt.Kind)), humanize.Bytes(uint64(receipt.Bytes)))
	if receipt.Replaced > 0 {
		fmt.Fprintf(w, ", replaced %d", receipt.Replaced)
	}
	if receipt.Unchanged > 0 {
		fmt.Fprintf(w, ", found %d already stored", receipt.Unchanged)
	}
	fmt.Fprintf(w, "; snapshot %d\n", receipt.Commit)
	switch n := len(receipt.Runs); {
	case receipt.Kind == "":
		printOutcomes(w, receipt.Runs)
	case n == 1:
		fmt.Fprintf(w, "1 time, %s\n", receipt.Runs[0].Time)
	case n > 1:
		fmt.Fprintf(w, "%s, from %s to %s\n", count(n, "time"), receipt.Runs[0].Time, receipt.Runs[n-1].Time)
	}
}

// printOutcomes says which runs are sealed and why the others are not, briefly when there are many.
func printOutcomes(w io.Writer, runs []store.RunOutcome) {
	const listed = 10
	var sealed, open []store.RunOutcome
	for _, run := range runs {
		if run.Sealed {
			sealed = append(sealed, run)
		} else {
			open = append(open, run)
		}
	}
	if len(sealed) == 1 {
		fmt.Fprintf(w, "run %s is sealed\n", sealed[0].Time)
	} else if len(sealed) > 1 {
		fmt.Fprintf(w, "%s are sealed, from %s to %s\n", count(len(sealed), "run"), sealed[0].Time, sealed[len(sealed)-1].Time)
	}
	for _, run := range open[:min(len(open), listed)] {
		fmt.Fprintf(w, "run %s stays open: %s\n", run.Time, cmp.Or(run.Why, "more of it is expected"))
	}
	if len(open) > listed {
		fmt.Fprintf(w, "and so do %d more\n", len(open)-listed)
	}
}

var errEnoughRows = errors.New("enough rows were printed")

// printer is a receiver that writes to standard output.
type printer struct {
	format render.Format
	// limit is the number of rows to stop after, or 0.
	limit   int64
	rows    int64
	encoder render.Encoder
}

// terminalRows is how much of an answer a terminal gets unless a format is asked for.
const terminalRows = 200

// newPrinter takes the value of --format, which may be empty.
func newPrinter(format render.Format) (*printer, error) {
	switch terminal := isTerminal(os.Stdout); {
	case terminal && format == render.Arrow:
		return nil, fault.Invalid.Errorf("Arrow is not text: redirect the output to a file or a program")
	case terminal && format == "":
		return &printer{format: render.Table, limit: terminalRows}, nil
	}
	return &printer{format: cmp.Or(format, render.CSV)}, nil
}

// print writes the table that produce sends.
func (p *printer) print(produce func(isotach.Receiver) error) error {
	err := produce(p)
	if errors.Is(err, errEnoughRows) {
		defer fmt.Fprintf(os.Stderr, "These are the first %d rows. For all of them, give --format or redirect the output.\n", p.limit)
	} else if err != nil {
		return err
	}
	return p.encoder.Close()
}

func (p *printer) Start(schema *arrow.Schema) (err error) {
	p.encoder, err = render.New(p.format, os.Stdout, schema)
	return err
}

func (p *printer) Write(batch arrow.RecordBatch) error {
	if p.limit == 0 || p.rows+batch.NumRows() <= p.limit {
		p.rows += batch.NumRows()
		return p.encoder.Write(batch)
	}
	head := batch.NewSlice(0, p.limit-p.rows)
	defer head.Release()
	if err := p.encoder.Write(head); err != nil {
		return err
	}
	return errEnoughRows
}
