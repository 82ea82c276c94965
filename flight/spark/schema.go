package spark

import (
	"github.com/apache/arrow-go/v18/arrow"

	"isotach/internal/small"
)

// The metadata by which a DataFrame remembers where it was read from.
const (
	// gridNote is set on the column lat. It names the dataset that has the rows' grid, if that is not rectilinear and so
	// cannot be inferred from them.
	gridNote = "isotach:grid"
	// analysisNote is "true" on the columns run and valid_time of an analysis.
	analysisNote = "isotach:analysis"
)

// schema is the JSON of Spark's StructType.
type schema struct {
	Type   string   `json:"type"`
	Fields []column `json:"fields"`
}

type column struct {
	Name string `json:"name"`
	// Type is a name, or an object for a nested type.
	Type     any            `json:"type"`
	Nullable bool           `json:"nullable"`
	Metadata map[string]any `json:"metadata"`
}

var sparkTypes = map[arrow.Type]string{
	arrow.FLOAT32: "float", arrow.FLOAT64: "double", arrow.INT32: "integer", arrow.INT64: "long", arrow.TIMESTAMP: "timestamp", arrow.STRING: "string",
}

func schemaOf(fields []arrow.Field) schema {
	return schema{"struct", small.Collect(fields, func(f arrow.Field) column {
		c := column{f.Name, sparkTypes[f.Type.ID()], true, map[string]any{}}
		for key, value := range f.Metadata.ToMap() {
			c.Metadata[key] = value
		}
		return c
	})}
}

// find returns the column of a name, or nil.
func (s schema) find(name string) *column {
	for i := range s.Fields {
		if s.Fields[i].Name == name {
			return &s.Fields[i]
		}
	}
	return nil
}

func (s schema) names() []string {
	return small.Collect(s.Fields, func(c column) string { return c.Name })
}

// note adds to the metadata of a column, if it is there and the value is not empty.
func (s schema) note(name, key, value string) {
	if c := s.find(name); c != nil && value != "" {
		c.Metadata[key] = value
	}
}

// remember notes on the coordinates what it takes to write the rows back.
func (s schema) remember(isAnalysis bool, warpedGridOf string) {
	s.note("lat", gridNote, warpedGridOf)
	if isAnalysis {
		s.note("run", analysisNote, "true")
		s.note("valid_time", analysisNote, "true")
	}
	for _, c := range s.Fields {
		if levelType, ok := c.Metadata["level_type"].(string); ok && c.Metadata["single_level"] == nil {
			s.note("level", "level_type", levelType)
		}
	}
}
