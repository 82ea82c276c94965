package query_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/grid"
	"isotach/query"
	"isotach/store"
	"isotach/store/local"
	"isotach/store/storetest"
)

// TestScripts runs the files in testdata, whose README.md describes them.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		if strings.HasSuffix(path, ".txt") {
			datadriven.RunTest(t, path, newScript(t).run)
		}
	})
}

// script has one folder, which it reads both directly and as if it were far away.
type script struct {
	near, far *fixture
	link      *failingLink
}

func newScript(t *testing.T) *script {
	folder := storetest.QuickFolder(t)
	near := storetest.OpenFolder(t, folder, store.Options{})
	driver, err := local.Open(folder)
	require.NoError(t, err)
	link := &failingLink{Driver: driver}
	far := storetest.OpenDriver(t, link, store.Options{CacheBytes: -1})
	g, err := grid.Rectilinear([]float64{51, 50}, []float64{0, 1, 2})
	require.NoError(t, err)
	return &script{&fixture{t, near, query.New(near), g}, &fixture{t, far, query.New(far), g}, link}
}

var errLinkDown = errors.New("the link is down")

// failingLink says that it is remote, and fails the read that brings its countdown to zero.
type failingLink struct {
	store.Driver
	countdown atomic.Int64
}

func (*failingLink) Remote() {}

func (l *failingLink) Read(ctx context.Context, dataset string, id store.ObjectID, indexes []int64, into [][]byte) error {
	if l.countdown.Add(-1) == 0 {
		return errLinkDown
	}
	return l.Driver.Read(ctx, dataset, id, indexes, into)
}

func (s *script) run(t *testing.T, d *datadriven.TestData) string {
	var text string
	var err error
	switch d.Cmd {
	case "grid":
		s.near.grid = scriptGrid(t, d)
	case "load":
		s.load(t, d)
	case "read":
		text, err = s.read(t, d)
	case "describe":
		text, err = s.describe(d.Input)
	case "explain":
		text, err = s.explain(t, d.Input)
	case "save":
		err = s.save(t, argument(d, "dataset"), d.Input)
	default:
		d.Fatalf(t, "%q is no command", d.Cmd)
	}
	if err != nil {
		require.NotEqual(t, fault.Internal, fault.KindOf(err), "%s: %v", d.Pos, err)
		return fmt.Sprintf("%s: %v", fault.KindOf(err), err)
	}
	return text
}

func (s *script) read(t *testing.T, d *datadriven.TestData) (string, error) {
	want, err := s.near.rows(d.Input)
	if err != nil {
		return "", err
	}
	for _, layout := range []string{"map", "series"} {
		got, err := s.near.rows(`"layout": "` + layout + `", ` + d.Input)
		require.NoError(t, err, d.Pos)
		require.Equal(t, want, got, "%s, in the %s layout", d.Pos, layout)
	}
	const mostTrips = 20
	for trip := int64(0); trip <= mostTrips; trip++ {
		s.link.countdown.Store(trip)
		got, err := s.far.rows(d.Input)
		if failed := trip > 0 && s.link.countdown.Load() <= 0; failed && err != nil {
			require.ErrorIs(t, err, errLinkDown, d.Pos)
			continue
		}
		require.NoError(t, err, d.Pos)
		require.Equal(t, want, got, "%s, from afar, when trip %d fails", d.Pos, trip)
		if s.link.countdown.Load() > 0 {
			break
		}
	}
	digits := 6
	d.MaybeScanArgs(t, "digits", &digits)
	return render(want, arguments(d, "hide"), digits), nil
}

// rows returns a request's table as text that keeps every bit, with the names of the columns first.
func (f *fixture) rows(keys string) (rows [][]string, err error) {
	plan, err := f.plan("%s", keys)
	if err != nil {
		return nil, err
	}
	rows = make([][]string, 1)
	for _, column := range plan.Schema().Fields() {
		rows[0] = append(rows[0], strings.NewReplacer("lead_hours", "lead", "period_hours", "period").Replace(column.Name))
	}
	return rows, plan.Stream(f.Context(), func(batch arrow.RecordBatch) error {
		for row := range int(batch.NumRows()) {
			var cells []string
			for _, column := range batch.Columns() {
				cells = append(cells, cellText(column, row))
			}
			rows = append(rows, cells)
		}
		return nil
	})
}

func cellText(column arrow.Array, row int) string {
	if column.IsNull(row) {
		return "-"
	}
	if times, ok := column.(*array.Timestamp); ok {
		at := times.Value(row).ToTime(arrow.Microsecond).Format("2006-01-02T15:04")
		return strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(at, "2027-"), "01-"), ":00")
	}
	return column.ValueStr(row)
}

func render(rows [][]string, hidden []string, digits int) string {
	var text strings.Builder
	for _, row := range rows {
		var shown []string
		for i, cell := range row {
			if number, err := strconv.ParseFloat(cell, 64); err == nil {
				number, _ = strconv.ParseFloat(strconv.FormatFloat(number, 'g', digits, 64), 64)
				cell = strconv.FormatFloat(number, 'g', -1, 64)
			}
			if !slices.Contains(hidden, rows[0][i]) {
				shown = append(shown, cell)
			}
		}
		fmt.Fprintln(&text, strings.Join(shown, " "))
	}
	return text.String()
}

func (s *script) describe(keys string) (string, error) {
	plan, err := s.near.plan("%s", keys)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, column := range plan.Schema().Fields() {
		if column.Metadata.FindKey("units") >= 0 {
			fmt.Fprintln(&text, column.Name, column.Metadata)
		}
	}
	return text.String(), nil
}

func (s *script) explain(t *testing.T, keys string) (string, error) {
	plan, err := s.near.plan("%s", keys)
	if err != nil {
		return "", err
	}
	explanation, err := plan.Explain(t.Context())
	if err != nil {
		return "", err
	}
	return explanation.Stages, nil
}

func (s *script) save(t *testing.T, dataset, keys string) error {
	asked, err := query.ParseRequest([]byte("{" + keys + "}"))
	if err == nil {
		_, err = s.near.engine.Save(t.Context(), asked, dataset, false)
	}
	return err
}
