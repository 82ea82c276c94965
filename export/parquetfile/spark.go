package parquetfile

import (
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"
)

// sparkSchemaKey is where Spark looks for the metadata of columns. It does not read the Arrow schema.
const sparkSchemaKey = "org.apache.spark.sql.parquet.row.metadata"

var sparkTypes = map[arrow.Type]string{
	arrow.FLOAT32: "float", arrow.FLOAT64: "double", arrow.INT32: "integer", arrow.INT64: "long", arrow.TIMESTAMP: "timestamp", arrow.STRING: "string",
	arrow.DATE32: "date",
}

// sparkSchema returns the JSON of a StructType.
func sparkSchema(schema *arrow.Schema) ([]byte, error) {
	fields := make([]map[string]any, schema.NumFields())
	for i, field := range schema.Fields() {
		fields[i] = map[string]any{"name": field.Name, "type": sparkTypes[field.Type.ID()], "nullable": true, "metadata": field.Metadata.ToMap()}
	}
	return json.Marshal(map[string]any{"type": "struct", "fields": fields})
}
