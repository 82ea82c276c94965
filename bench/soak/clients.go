package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/flight"
	"isotach/flight/sqlclient"
	"isotach/query"
)

// kind is what some of the clients do, again and again.
type kind struct {
	name    string
	clients int
	ask     func(*client, context.Context) error
}

// mix has 100 clients. The first kind is the one whose time is judged.
var mix = []kind{
	{"point", 40, (*client).point},
	{"map", 10, (*client).wholeMap},
	{"region", 10, (*client).region},
	{"statistics", 8, (*client).statistics},
	{"SQL", 8, (*client).sql},
	{"HTTP point", 8, (*client).httpPoint},
	{"HTTP region as CSV", 4, (*client).httpRegion},
	{"HTTP tile", 4, (*client).httpTile},
	{"stalls", 2, func(c *client, ctx context.Context) error { return c.abandon(ctx, c.stall) }},
	{"hangs up", 2, func(c *client, ctx context.Context) error { return c.abandon(ctx, 0) }},
	{"HTTP, stalls", 2, func(c *client, ctx context.Context) error { return c.httpAbandon(ctx, c.stall) }},
	{"HTTP, hangs up", 2, func(c *client, ctx context.Context) error { return c.httpAbandon(ctx, 0) }},
}

// client has connections of its own, which it opens when it first needs them.
type client struct {
	*soak
	random *rand.Rand
	// phase ends when no more requests are to be started.
	phase   context.Context
	flight  *flight.Client
	adbc    *sqlclient.Client
	browser http.Client
}

func (s *soak) newClient(phase context.Context, number int) (*client, error) {
	connection, err := flight.Dial(s.gateway.Flight)
	if err != nil {
		return nil, err
	}
	connection.Patience = 0 // trying again would hide a failure
	return &client{
		soak: s, random: rand.New(rand.NewPCG(uint64(number), 0)), phase: phase,
		flight: connection, browser: http.Client{Transport: &http.Transport{}},
	}, nil
}

func (c *client) close() error {
	c.browser.CloseIdleConnections()
	if c.adbc != nil {
		return errors.Join(c.adbc.Close(), c.flight.Close())
	}
	return c.flight.Close()
}

// The size of a region, in cells.
const regionRows, regionCols = 30, 40

// draw is a random place in the data. A region that starts at its cell lies within the grid.
type draw struct {
	run                    string
	member, lead, row, col int
}

func (c *client) draw() draw {
	run := int(c.feed.ingested.Load()) - 1 - c.random.IntN(c.runs)
	return draw{
		runTime(run).Format(time.RFC3339), c.random.IntN(c.weather.members), c.random.IntN(c.weather.leads),
		c.random.IntN(rows - regionRows), c.random.IntN(cols - regionCols),
	}
}

func (d draw) lat() int { return 90 - d.row }

func (d draw) box() string {
	return fmt.Sprintf("%d,%d,%d,%d", d.col, d.lat()-regionRows+1, d.col+regionCols-1, d.lat())
}

func (d draw) request(format string, args ...any) (*query.Request, error) {
	return query.ParseRequest(fmt.Appendf(nil, `{"dataset": %q, "variables": "t2m", "shape": "values", "run": %q, %s}`, dataset, d.run, fmt.Sprintf(format, args...)))
}

// expected is an answer's length, and its value at an index.
type expected struct {
	count int
	at    func(i int) float32
}

// check compares the length, and the first and last value of each batch.
func (want expected) check(reader array.RecordReader) error {
	done := 0
	for reader.Next() {
		values := reader.RecordBatch().Column(0).(*array.Float32).Float32Values()
		for _, i := range []int{0, len(values) - 1}[:min(2, len(values))] {
			if err := want.compare(done+i, values[i]); err != nil {
				return err
			}
		}
		done += len(values)
	}
	if reader.Err() == nil && done != want.count {
		return fmt.Errorf("%d values came in place of %d", done, want.count)
	}
	return reader.Err()
}

func (want expected) compare(i int, got float32) error {
	if !(math.Abs(float64(got-want.at(i))) < 1e-3) {
		return fmt.Errorf("value %d is %g in place of %g", i, got, want.at(i))
	}
	return nil
}

func (c *client) read(ctx context.Context, d draw, want expected, format string, args ...any) error {
	request, err := d.request(format, args...)
	if err != nil {
		return err
	}
	reader, err := c.flight.Read(ctx, request)
	if err != nil {
		return err
	}
	defer reader.Release()
	return want.check(reader)
}

func (c *client) series(d draw) expected {
	return expected{c.weather.leads, func(i int) float32 { return c.weather.at(d.member, i, d.row, d.col) }}
}

func (c *client) point(ctx context.Context) error {
	d := c.draw()
	return c.read(ctx, d, c.series(d), `"member": %d, "points": [[%d, %d]]`, d.member, d.lat(), d.col)
}

func (c *client) wholeMap(ctx context.Context) error {
	d := c.draw()
	want := expected{rows * cols, func(i int) float32 { return c.weather.at(d.member, d.lead, i/cols, i%cols) }}
	return c.read(ctx, d, want, `"member": %d, "lead": "%dh"`, d.member, d.lead)
}

func (c *client) region(ctx context.Context) error {
	const cells = regionRows * regionCols
	d := c.draw()
	want := expected{c.weather.leads * cells, func(i int) float32 {
		return c.weather.at(d.member, i/cells, d.row+i%cells/regionCols, d.col+i%regionCols)
	}}
	return c.read(ctx, d, want, `"member": %d, "box": [%s]`, d.member, d.box())
}

func (c *client) statistics(ctx context.Context) error {
	d := c.draw()
	want := expected{c.weather.leads * rows * cols, func(i int) float32 { return c.weather.mean(i/(rows*cols), i/cols%rows, i%cols) }}
	return c.read(ctx, d, want, `"ensemble": ["mean", "q90"]`)
}

func (c *client) sql(ctx context.Context) (err error) {
	if c.adbc == nil {
		if c.adbc, err = sqlclient.Dial(ctx, c.gateway.Flight, flight.Credentials{}); err != nil {
			return err
		}
	}
	d := c.draw()
	statement := fmt.Sprintf("SELECT avg(t2m)::FLOAT FROM %s.surface WHERE run = '%s' AND lat = %d AND lon = %d GROUP BY lead_hours ORDER BY lead_hours",
		dataset, d.run, d.lat(), d.col)
	return c.adbc.Query(ctx, statement, nil, expected{c.weather.leads, func(i int) float32 { return c.weather.mean(i, d.row, d.col) }}.check)
}

// abandon starts to read a whole run, takes nothing for a while, and drops the connection.
func (c *client) abandon(ctx context.Context, stall time.Duration) error {
	request, err := c.draw().request(`"stride": 1`)
	if err != nil {
		return err
	}
	own, err := c.newClient(c.phase, 0)
	if err != nil {
		return err
	}
	reader, err := own.flight.Read(ctx, request)
	if err == nil {
		defer reader.Release()
		reader.Next()
		err = reader.Err()
		rest(c.phase, stall)
	}
	return errors.Join(err, own.close())
}

func (c *client) get(ctx context.Context, d draw, path, parameters string, take func(io.Reader) error) error {
	url := fmt.Sprintf("%s/v1/datasets/%s/%s?variables=t2m&run=%s&%s", c.gateway.HTTP, dataset, path, d.run, parameters)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := c.browser.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(response.Body) // the status is the error
		return fmt.Errorf("%s: %s", response.Status, body)
	}
	return take(response.Body)
}

func (c *client) httpPoint(ctx context.Context) error {
	d := c.draw()
	return c.get(ctx, d, "read", fmt.Sprintf("member=%d&points=%d,%d", d.member, d.lat(), d.col), func(body io.Reader) error {
		var answer []struct{ T2m float32 }
		text, err := io.ReadAll(body)
		if err = errors.Join(err, json.Unmarshal(text, &answer)); err != nil || len(answer) != c.weather.leads {
			return errors.Join(err, fmt.Errorf("%d rows came", len(answer)))
		}
		return c.series(d).compare(d.lead, answer[d.lead].T2m)
	})
}

// drain takes a whole answer. One that is cut short is an error of HTTP.
func drain(body io.Reader) error {
	_, err := io.Copy(io.Discard, body)
	return err
}

func (c *client) httpRegion(ctx context.Context) error {
	d := c.draw()
	return c.get(ctx, d, "read", fmt.Sprintf("format=csv&member=%d&lead=%dh&box=%s", d.member, d.lead, d.box()), drain)
}

func (c *client) httpTile(ctx context.Context) error {
	d := c.draw()
	return c.get(ctx, d, fmt.Sprintf("tiles/2/%d/%d.png", d.col%4, d.row%4), fmt.Sprintf("member=%d&lead=%dh", d.member, d.lead), drain)
}

func (c *client) httpAbandon(ctx context.Context, stall time.Duration) error {
	return c.get(ctx, c.draw(), "read", "format=arrow", func(body io.Reader) error {
		_, err := io.CopyN(io.Discard, body, 1000)
		rest(c.phase, stall)
		return err
	})
}
