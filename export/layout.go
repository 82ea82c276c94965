package export

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/export/parquetfile"
	"isotach/fault"
	"isotach/internal/admission"
	"isotach/query"
	"isotach/query/request"
)

// maxOpenPartitions bounds the partitions that are filled side by side.
const maxOpenPartitions = 10_000

// planeColumns tell one plane of a table from the next.
var planeColumns = []string{"dataset", "run", "member", "level", "lead_hours", "valid_time"}

// dateKeys maps the keys that are a date to the column that it is taken from.
var dateKeys = map[string]string{"run_date": "run", "valid_date": "valid_time"}

// layout says where a table's rows and columns go.
type layout struct {
	keys []key
	// leading lists the keys that never return to a value: when one changes, every partition so far is complete.
	leading []key

	schema *parquetfile.Schema
	kept   []int // the table's columns that the files have
	// planes lists the files' columns that tell planes apart, and values counts those that are no coordinates.
	planes []int
	values int
}

// key is one level of partitions.
type key struct {
	name   string
	column int
	isDate bool
}

func newLayout(ctx context.Context, engine *query.Engine, pinned *query.Request, table *arrow.Schema, names []string) (*layout, error) {
	l := &layout{}
	possible := possibleKeys(table)
	for i, name := range names {
		at := slices.IndexFunc(possible, func(k key) bool { return k.name == name })
		if at < 0 {
			var known []string
			for _, k := range possible {
				known = append(known, k.name)
			}
			return nil, fault.Invalid.Keyf("partition_by", "%q is none of the keys that this result has: %s", name, strings.Join(known, ", "))
		}
		if slices.Contains(names[:i], name) {
			return nil, fault.Invalid.Keyf("partition_by", "%q is listed twice", name)
		}
		l.keys = append(l.keys, possible[at])
	}
	if len(l.keys) > 0 {
		axes, err := axesOf(ctx, engine, pinned)
		if err != nil {
			return nil, err
		}
		if err := l.followOrder(table, axes); err != nil {
			return nil, err
		}
	}

	var fields []arrow.Field
	for i, field := range table.Fields() {
		if slices.Contains(l.keys, key{name: field.Name, column: i}) {
			continue
		}
		if field.Type.ID() == arrow.FLOAT32 {
			l.values++
		} else if slices.Contains(planeColumns, field.Name) {
			l.planes = append(l.planes, len(fields))
		}
		fields, l.kept = append(fields, field), append(l.kept, i)
	}
	var err error
	l.schema, err = parquetfile.NewSchema(arrow.NewSchema(fields, new(table.Metadata())))
	return l, err
}

func possibleKeys(table *arrow.Schema) (keys []key) {
	for i, field := range table.Fields() {
		if field.Type.ID() == arrow.FLOAT32 || !slices.Contains(planeColumns, field.Name) && field.Name != "point" && field.Name != "area" {
			continue
		}
		keys = append(keys, key{name: field.Name, column: i})
		for name, source := range dateKeys {
			if source == field.Name && !table.HasField(name) {
				keys = append(keys, key{name, i, true})
			}
		}
	}
	return keys
}

// axis is a dimension along which a result has several values, named as the table's column.
type axis struct {
	column string
	size   int
}

// axesOf returns the axes of a result, outermost first. Of several datasets, it follows the first.
func axesOf(ctx context.Context, engine *query.Engine, pinned *query.Request) (axes []axis, err error) {
	asked := *pinned
	asked.Shape, asked.Part = request.Array, nil
	if len(asked.Dataset) > 1 && asked.Only == "" {
		axes, asked.Only = append(axes, axis{"dataset", len(asked.Dataset)}), asked.Dataset[0]
	}
	hold := admission.NewHold(ctx)
	defer hold.Release() // this plan is never read
	plan, err := engine.Plan(hold.With(ctx), &asked)
	if err != nil {
		return nil, err
	}
	metadata := plan.Schema().Metadata().ToMap()
	var described struct{ Dims []string }
	var sizes []int
	err = cmp.Or(json.Unmarshal([]byte(metadata[request.AxesKey]), &described), json.Unmarshal([]byte("["+metadata[request.ShapeKey]+"]"), &sizes))
	for i := 0; err == nil && i < len(sizes); i++ {
		if sizes[i] > 1 {
			axes = append(axes, axis{strings.Replace(described.Dims[i], "lead", "lead_hours", 1), sizes[i]})
		}
	}
	return axes, err
}

// followOrder finds the leading keys from the order of the result's axes, and refuses too many open partitions. A key
// that is wrongly taken as leading only makes files smaller, since a partition that comes again gets new ones.
func (l *layout) followOrder(table *arrow.Schema, axes []axis) error {
	has := func(column string) bool {
		return slices.ContainsFunc(axes, func(a axis) bool { return a.column == column })
	}
	// follows reports whether a key's value is decided by an axis. valid_time is decided by run or by lead, if only one
	// of them varies. With run="best", run is decided by valid_time.
	follows := func(k key, a axis) bool {
		column := table.Field(k.column).Name
		return column == a.column ||
			column == "valid_time" && !has("valid_time") && has("run") != has("lead_hours") && (a.column == "run" || a.column == "lead_hours") ||
			column == "run" && a.column == "valid_time"
	}
	inPrefix, open := true, 1
	for _, a := range axes {
		exact := false
		for _, k := range l.keys {
			if follows(k, a) && inPrefix {
				l.leading = append(l.leading, k)
			}
			exact = exact || k.name == a.column
		}
		if inPrefix = inPrefix && exact; exact && !inPrefix {
			open *= a.size
		}
		if open > maxOpenPartitions {
			return fault.TooLarge.Keyf("partition_by", "the rows would take turns among %d partitions or more, and the limit is %d; leave out %s",
				open, maxOpenPartitions, a.column)
		}
	}
	return nil
}

// oneAtATime reports whether each partition is complete before the next one starts.
func (l *layout) oneAtATime() bool { return len(l.leading) == len(l.keys) }

// appendFolder appends the folders, each with a slash after it, that some keys give a row.
func appendFolder(folder []byte, keys []key, batch arrow.RecordBatch, row int) []byte {
	for _, k := range keys {
		folder = append(append(folder, k.name...), '=')
		folder = append(k.appendValue(folder, batch.Column(k.column), row), '/')
	}
	return folder
}

const nullPartition = "__HIVE_DEFAULT_PARTITION__"

func (k key) appendValue(dst []byte, column arrow.Array, row int) []byte {
	if column.IsNull(row) {
		return append(dst, nullPartition...)
	}
	switch column := column.(type) {
	case *array.Timestamp:
		return k.appendTime(dst, time.UnixMicro(int64(column.Value(row))).UTC())
	case *array.Float64:
		return strconv.AppendFloat(dst, column.Value(row), 'f', -1, 64)
	case *array.String:
		return appendEscaped(dst, cmp.Or(column.Value(row), nullPartition))
	}
	return append(dst, column.ValueStr(row)...)
}

// appendTime avoids colons, which Hadoop's paths cannot hold.
func (k key) appendTime(dst []byte, t time.Time) []byte {
	form := "20060102T15"
	switch {
	case k.isDate:
		form = time.DateOnly
	case t.Second() != 0:
		form += "0405"
	case t.Minute() != 0:
		form += "04"
	}
	return t.AppendFormat(dst, form)
}

// appendEscaped leaves what is not ASCII as it is: Spark would read each escaped byte as a character.
func appendEscaped(dst []byte, text string) []byte {
	for _, c := range []byte(text) {
		if c >= 0x80 || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_' || c == '.' {
			dst = append(dst, c)
		} else {
			dst = fmt.Appendf(dst, "%%%02X", c)
		}
	}
	return dst
}

// samePartition counts the rows of a batch, from one onwards, that have the same values in the keys' columns.
func (l *layout) samePartition(batch arrow.RecordBatch, from int) int {
	to := int(batch.NumRows())
	// Places come last in a table and change first, so the columns are taken from the right.
	for i := int(batch.NumCols()) - 1; i >= 0 && len(l.keys) > 0; i-- {
		if slices.ContainsFunc(l.keys, func(k key) bool { return k.column == i }) {
			to = from + parquetfile.RunLength(batch.Column(i), from, to)
		}
	}
	return to - from
}
