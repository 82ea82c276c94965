package sqlfront

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql/schema_ref"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// sqlType is a type as JDBC and ODBC describe one.
type sqlType struct {
	name string
	code int32
	// size counts the digits of a number, or the characters of a time. It is 0 where there is no limit.
	size int
	// prefix starts a literal, which then ends with a quote. Numbers have none.
	prefix string
	// subcode tells the kinds of time apart.
	subcode int
}

// sqlTypes are the types of tables and parameters, and the usual ones of results, in order of code.
var sqlTypes = []sqlType{
	{"BOOLEAN", -7, 1, "", 0},
	{"TINYINT", -6, 3, "", 0},
	{"BIGINT", -5, 19, "", 0},
	{"BLOB", -3, 0, "'", 0},
	{"DECIMAL", 3, 38, "", 0},
	{"INTEGER", 4, 10, "", 0},
	{"SMALLINT", 5, 5, "", 0},
	{"FLOAT", 6, 7, "", 0},
	{"DOUBLE", 8, 15, "", 0},
	{"VARCHAR", 12, 0, "'", 0},
	{"DATE", 91, 10, "DATE '", 1},
	{"TIME", 92, 15, "TIME '", 2},
	{"TIMESTAMP", 93, 26, "TIMESTAMP '", 3},
}

// row leaves out the columns that are null.
func (t sqlType) row() map[string]any {
	const nullable, searchableWithoutLike, searchable, dateTime = 1, 2, 3, 9
	row := map[string]any{
		"type_name": t.name, "data_type": t.code, "sql_data_type": t.code, "nullable": nullable,
		"case_sensitive": false, "searchable": searchableWithoutLike, "fixed_prec_scale": false,
	}
	if t.size > 0 {
		row["column_size"] = t.size
	}
	if t.prefix != "" {
		row["literal_prefix"], row["literal_suffix"] = t.prefix, "'"
	} else if t.name != "BOOLEAN" {
		row["unsigned_attribute"], row["auto_increment"], row["num_prec_radix"] = false, false, 10
	}
	switch {
	case t.subcode > 0:
		row["sql_data_type"], row["datetime_subcode"] = dateTime, t.subcode
	case t.name == "VARCHAR":
		row["case_sensitive"], row["searchable"] = true, searchable
	case t.name == "DECIMAL":
		row["create_params"], row["minimum_scale"], row["maximum_scale"] = []string{"precision", "scale"}, 0, t.size
	}
	return row
}

func (*commands) GetFlightInfoXdbcTypeInfo(_ context.Context, _ flightsql.GetXdbcTypeInfo, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return listing(descriptor, schema_ref.XdbcTypeInfo)
}

func (*commands) DoGetXdbcTypeInfo(_ context.Context, filter flightsql.GetXdbcTypeInfo) (*arrow.Schema, chunks, error) {
	rows := []map[string]any{}
	for _, t := range sqlTypes {
		if code := filter.GetDataType(); code == nil || *code == t.code {
			rows = append(rows, t.row())
		}
	}
	text, err := json.Marshal(rows)
	if err != nil {
		return nil, nil, err
	}
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema_ref.XdbcTypeInfo, bytes.NewReader(text))
	if err != nil {
		return nil, nil, err
	}
	return schema_ref.XdbcTypeInfo, chunksOf(batch), nil
}
