package sql

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
	"isotach/query"
	"isotach/sql/batches"
	"isotach/sql/filter"
	"isotach/sql/statement"
)

const informationSchema = "information_schema"

// listing is a few rows that are held in memory.
type listing struct {
	title   string
	columns []arrow.Field
	cells   [][]string
}

// newListing has columns of text, and of integers where the name ends in "position".
func newListing(title string, names ...string) *listing {
	l := &listing{title: title}
	for _, name := range names {
		f := arrow.Field{Name: name, Type: arrow.BinaryTypes.String, Nullable: true}
		if strings.HasSuffix(name, "position") {
			f.Type = arrow.PrimitiveTypes.Int32
		}
		l.columns = append(l.columns, f)
	}
	return l
}

func (l *listing) add(cells ...string) { l.cells = append(l.cells, cells) }

func (l *listing) name() string          { return l.title }
func (l *listing) fields() []arrow.Field { return l.columns }
func (*listing) fromCatalogue() bool     { return true }
func (l *listing) Rows() int64           { return int64(len(l.cells)) }

func (l *listing) open(_ context.Context, where []filter.Condition) (rows, []filter.Condition, error) {
	return l, where, nil
}

func (*listing) Requests([]int) iter.Seq[*query.Request] { return slices.Values([]*query.Request{}) }

func (l *listing) Stream(_ context.Context, _ *query.Engine, columns []int, emit batches.Emit) error {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(l.columns, nil))
	defer builder.Release()
	for _, row := range l.cells {
		for i, cell := range row {
			if err := builder.Field(i).AppendValueFromString(cmp.Or(cell, array.NullValueStr)); err != nil {
				return err
			}
		}
	}
	batch := builder.NewRecordBatch()
	defer batch.Release()
	return project(l.columns, columns, emit)(batch)
}

var typeNames = map[arrow.Type]string{arrow.INT32: "INTEGER", arrow.FLOAT32: "FLOAT", arrow.FLOAT64: "DOUBLE", arrow.TIMESTAMP: "TIMESTAMP", arrow.STRING: "VARCHAR"}

// information returns a table of the information schema.
func (s *session) information(name string) (*listing, error) {
	keys := []string{"table_catalog", "table_schema", "table_name"}
	var l *listing
	var add func(dataset string, t namedTable)
	switch strings.ToLower(name) {
	case "tables":
		l = newListing(informationSchema+".tables", append(keys, "table_type")...)
		add = func(dataset string, t namedTable) { l.add(statement.Catalog, dataset, t.title, "BASE TABLE") }
	case "columns":
		l = newListing(informationSchema+".columns", append(keys, "column_name", "ordinal_position", "data_type", "units", "long_name")...)
		add = func(dataset string, t namedTable) {
			for i, c := range t.fields() {
				about := c.Metadata.ToMap()
				l.add(statement.Catalog, dataset, t.title, c.Name, strconv.Itoa(i+1), typeNames[c.Type.ID()], about["units"], about["long_name"])
			}
		}
	default:
		return nil, fault.NotFound.Errorf("%s has no table %q; it has tables and columns", informationSchema, name)
	}
	names, err := s.store.Datasets(s.ctx)
	for i := 0; err == nil && i < len(names); i++ {
		var dataset []namedTable
		if dataset, err = s.dataset(names[i]); err == nil {
			for _, t := range dataset {
				add(names[i], t)
			}
		} else if fault.KindOf(err) == fault.NotFound { // it was removed meanwhile
			err = nil
		}
	}
	return l, err
}
