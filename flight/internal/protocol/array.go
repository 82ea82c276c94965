package protocol

import (
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/query/request"
)

// ShapeLine lists an array's lengths. Several columns lie along a first axis.
func ShapeLine(schema *arrow.Schema) []byte {
	lengths, _ := schema.Metadata().GetValue(request.ShapeKey)
	if columns := schema.NumFields(); columns > 1 {
		lengths = strings.TrimSuffix(strconv.Itoa(columns)+","+lengths, ",")
	}
	return []byte(lengths + "\n")
}
