// Package parquetfile turns the tables of package query into the bytes of Parquet files.
//
// A general writer looks at every value of every column. Here most columns are coordinates, which
// stay constant over a plane or repeat one sequence, and are kept and encoded as whole stretches.
// The pages are assembled from parquet-go's encodings, compression and metadata. They are version 1
// pages, plain or dictionary-encoded and compressed with zstd, which every current reader takes.
//
// A file is Magic, then the bytes of any row groups, then their Footer.
package parquetfile

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"isotach/fault"
)

// UnitsKey is the key of a file's metadata that maps columns to their units, in JSON. It serves the
// readers that ignore the Arrow schema, where each field has its own.
const UnitsKey = "isotach:units"

// Schema describes the columns of files. It is safe for concurrent use.
type Schema struct {
	elements   []format.SchemaElement
	newColumns []func() column
	metadata   []format.KeyValue
}

// NewSchema takes float32 columns as values, in which NaN is null. It takes integers, float64, text and
// microsecond timestamps as coordinates, which must not be NaN.
func NewSchema(schema *arrow.Schema) (*Schema, error) {
	s := &Schema{}
	units := map[string]string{}
	for _, field := range schema.Fields() {
		if err := s.add(field); err != nil {
			return nil, err
		}
		if unit, _ := field.Metadata.GetValue("units"); unit != "" {
			units[field.Name] = unit
		}
	}
	for key := range schema.Metadata().Len() {
		s.AddMetadata(schema.Metadata().Keys()[key], schema.Metadata().Values()[key])
	}
	var message bytes.Buffer
	unitsText, err := json.Marshal(units)
	forSpark, sparkErr := sparkSchema(schema)
	err = errors.Join(err, sparkErr, ipc.NewWriter(&message, ipc.WithSchema(schema)).Close())
	s.AddMetadata(UnitsKey, string(unitsText))
	s.AddMetadata(sparkSchemaKey, string(forSpark))
	s.AddMetadata("ARROW:schema", base64.StdEncoding.EncodeToString(message.Bytes()))
	return s, err
}

// AddMetadata adds a key to every footer. It is for before the schema is used.
func (s *Schema) AddMetadata(key, value string) {
	s.metadata = append(s.metadata, format.KeyValue{Key: key, Value: value})
}

func (s *Schema) add(field arrow.Field) error {
	element := format.SchemaElement{Name: field.Name, RepetitionType: thrift.New(format.Optional)}
	var newColumn func() column
	switch stamp, isTime := field.Type.(*arrow.TimestampType); {
	case field.Type.ID() == arrow.FLOAT32:
		element.Type, newColumn = thrift.New(format.Float), func() column { return &values{} }
	case field.Type.ID() == arrow.FLOAT64:
		element.Type, newColumn = thrift.New(format.Double), newNumbers[float64]
	case field.Type.ID() == arrow.INT32:
		element.Type, newColumn = thrift.New(format.Int32), newNumbers[int32]
	case field.Type.ID() == arrow.DATE32:
		element.Type, newColumn = thrift.New(format.Int32), newNumbers[int32]
		element.ConvertedType.Set(deprecated.Date)
		element.LogicalType.Value = new(format.DateType)
	case field.Type.ID() == arrow.INT64:
		element.Type, newColumn = thrift.New(format.Int64), newNumbers[int64]
	case isTime && stamp.Unit == arrow.Microsecond:
		element.Type, newColumn = thrift.New(format.Int64), newNumbers[int64]
		element.ConvertedType.Set(deprecated.TimestampMicros)
		element.LogicalType.Value = &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: new(format.MicroSeconds)}}
	case field.Type.ID() == arrow.STRING:
		element.Type, newColumn = thrift.New(format.ByteArray), newTexts
		element.ConvertedType.Set(deprecated.UTF8)
		element.LogicalType.Value = new(format.StringType)
	default:
		return fault.Unsupported.Errorf("the column %q has the type %s, which cannot be written to Parquet", field.Name, field.Type)
	}
	s.elements, s.newColumns = append(s.elements, element), append(s.newColumns, newColumn)
	return nil
}
