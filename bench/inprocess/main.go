// Command inprocess times requests against the query engine with no wire in between. For each JSON
// list of requests on standard input it prints the seconds that each took, and the last one's values.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"slices"
	"time"

	"isotach/internal/small"
	"isotach/query"
	"isotach/store"
	"isotach/store/local"
)

type reply struct {
	Seconds []float64 `json:"seconds"`
	Values  []byte    `json:"values"` // float32, since JSON has no NaN
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: inprocess STORE")
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, folder string) error {
	driver, err := local.OpenExisting(folder)
	if err != nil {
		return err
	}
	st, err := store.Open(ctx, driver, store.Options{})
	if err != nil {
		return err
	}
	defer st.Close()

	engine, in, out := query.New(st), json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var requests []*query.Request
		if err := in.Decode(&requests); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var r reply
		var values []float32
		for _, request := range requests {
			start := time.Now()
			if values, err = read(ctx, engine, request, values[:0]); err != nil {
				return err
			}
			r.Seconds = append(r.Seconds, time.Since(start).Seconds())
		}
		r.Values = small.Bytes(values)
		if err := out.Encode(r); err != nil {
			return err
		}
	}
}

func read(ctx context.Context, engine *query.Engine, request *query.Request, values []float32) ([]float32, error) {
	plan, err := engine.Plan(ctx, request)
	if err != nil {
		return nil, err
	}
	count := int(plan.Rows()) * plan.Schema().NumFields()
	values = slices.Grow(values, count)[:count]
	return values, plan.Fill(ctx, values)
}
