package sqlfront

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql/schema_ref"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
	"isotach/sql/statement"
)

const tableType = "TABLE"

// chunks is how the library takes a table.
type chunks = <-chan flight.StreamChunk

// tableOf builds a table of rows whose values are strings and bytes.
func tableOf(schema *arrow.Schema, rows ...[]any) (*arrow.Schema, chunks, error) {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	defer builder.Release()
	for _, row := range rows {
		for i, value := range row {
			if text, ok := value.(string); ok {
				builder.Field(i).(*array.StringBuilder).Append(text)
			} else {
				builder.Field(i).(*array.BinaryBuilder).Append(value.([]byte))
			}
		}
	}
	return schema, chunksOf(builder.NewRecordBatch()), nil
}

func chunksOf(batch arrow.RecordBatch) chunks {
	table := make(chan flight.StreamChunk, 1)
	table <- flight.StreamChunk{Data: batch}
	close(table)
	return table
}

// listing offers a table whose ticket is the command that asked for it.
func listing(descriptor *flight.FlightDescriptor, schema *arrow.Schema) (*flight.FlightInfo, error) {
	return flightOf(descriptor, schema, descriptor.GetCmd()), nil
}

var (
	likeToken = regexp.MustCompile(`(?s)\\.|.`)
	wildcards = map[string]string{"%": ".*", "_": "."}
)

// like returns the test of a pattern as LIKE has it, with a backslash to escape. No pattern accepts every name.
func like(pattern *string) (func(string) bool, error) {
	if pattern == nil {
		return func(string) bool { return true }, nil
	}
	compiled, err := regexp.Compile("(?s)^" + likeToken.ReplaceAllStringFunc(*pattern, func(token string) string {
		return cmp.Or(wildcards[token], regexp.QuoteMeta(cmp.Or(strings.TrimPrefix(token, `\`), token)))
	}) + "$")
	if err != nil {
		return nil, fault.Invalid.Errorf("the pattern for names is too long")
	}
	return compiled.MatchString, nil
}

func (c *commands) datasets(ctx context.Context, filter flightsql.GetDBSchemas) ([]string, error) {
	wanted, err := like(filter.GetDBSchemaFilterPattern())
	if catalog := filter.GetCatalog(); err != nil || catalog != nil && *catalog != statement.Catalog {
		return nil, err
	}
	names, err := c.store.Datasets(ctx)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !wanted(name) }), err
}

func (*commands) GetFlightInfoCatalogs(_ context.Context, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return listing(descriptor, schema_ref.Catalogs)
}

func (*commands) DoGetCatalogs(context.Context) (*arrow.Schema, chunks, error) {
	return tableOf(schema_ref.Catalogs, []any{statement.Catalog})
}

func (*commands) GetFlightInfoTableTypes(_ context.Context, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return listing(descriptor, schema_ref.TableTypes)
}

func (*commands) DoGetTableTypes(context.Context) (*arrow.Schema, chunks, error) {
	return tableOf(schema_ref.TableTypes, []any{tableType})
}

func (*commands) GetFlightInfoSchemas(_ context.Context, _ flightsql.GetDBSchemas, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return listing(descriptor, schema_ref.DBSchemas)
}

func (c *commands) DoGetDBSchemas(ctx context.Context, filter flightsql.GetDBSchemas) (*arrow.Schema, chunks, error) {
	datasets, err := c.datasets(ctx, filter)
	if err != nil {
		return nil, nil, err
	}
	var rows [][]any
	for _, dataset := range datasets {
		rows = append(rows, []any{statement.Catalog, dataset})
	}
	return tableOf(schema_ref.DBSchemas, rows...)
}

func tablesSchema(filter flightsql.GetTables) *arrow.Schema {
	if filter.GetIncludeSchema() {
		return schema_ref.TablesWithIncludedSchema
	}
	return schema_ref.Tables
}

func (*commands) GetFlightInfoTables(_ context.Context, filter flightsql.GetTables, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return listing(descriptor, tablesSchema(filter))
}

func (c *commands) DoGetTables(ctx context.Context, filter flightsql.GetTables) (*arrow.Schema, chunks, error) {
	if types := filter.GetTableTypes(); len(types) > 0 && !slices.Contains(types, tableType) {
		return tableOf(tablesSchema(filter))
	}
	wanted, err := like(filter.GetTableNameFilterPattern())
	if err != nil {
		return nil, nil, err
	}
	datasets, err := c.datasets(ctx, filter)
	if err != nil {
		return nil, nil, err
	}
	var rows [][]any
	for _, dataset := range datasets {
		tables, err := c.engine.Tables(ctx, dataset)
		if err != nil && fault.KindOf(err) != fault.NotFound { // it may have been removed meanwhile
			return nil, nil, err
		}
		for _, table := range tables {
			row := []any{statement.Catalog, dataset, table.Name, tableType}
			if filter.GetIncludeSchema() {
				row = append(row, flight.SerializeSchema(table.Columns, memory.DefaultAllocator))
			}
			if wanted(table.Name) {
				rows = append(rows, row)
			}
		}
	}
	return tableOf(tablesSchema(filter), rows...)
}

// No table declares keys. Browsers ask all the same, and show a refusal as an error.

func (*commands) GetFlightInfoPrimaryKeys(_ context.Context, _ flightsql.TableRef, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return listing(descriptor, schema_ref.PrimaryKeys)
}

func (*commands) DoGetPrimaryKeys(context.Context, flightsql.TableRef) (*arrow.Schema, chunks, error) {
	return tableOf(schema_ref.PrimaryKeys)
}

func (*commands) GetFlightInfoImportedKeys(_ context.Context, _ flightsql.TableRef, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return listing(descriptor, schema_ref.ImportedKeys)
}

func (*commands) DoGetImportedKeys(context.Context, flightsql.TableRef) (*arrow.Schema, chunks, error) {
	return tableOf(schema_ref.ImportedKeys)
}

func (*commands) GetFlightInfoExportedKeys(_ context.Context, _ flightsql.TableRef, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return listing(descriptor, schema_ref.ExportedKeys)
}

func (*commands) DoGetExportedKeys(context.Context, flightsql.TableRef) (*arrow.Schema, chunks, error) {
	return tableOf(schema_ref.ExportedKeys)
}

func (*commands) GetFlightInfoCrossReference(_ context.Context, _ flightsql.CrossTableRef, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return listing(descriptor, schema_ref.CrossReference)
}

func (*commands) DoGetCrossReference(context.Context, flightsql.CrossTableRef) (*arrow.Schema, chunks, error) {
	return tableOf(schema_ref.CrossReference)
}
