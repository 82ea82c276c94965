package render

var jsonDialect = dialect{missing: "null", infinity: "1e999", text: appendJSONText}

// AppendJSONNumbers appends values as they stand in a JSON table, with commas between them. NaN becomes null.
func AppendJSONNumbers(dst []byte, values []float32) []byte {
	for i, value := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = jsonDialect.float(dst, float64(value), 32)
	}
	return dst
}
