package sql

import (
	"strings"
)

// functionKind says what a call's result depends on.
type functionKind string

const (
	scalar   functionKind = "scalar"   // its arguments alone
	volatile functionKind = "volatile" // it may differ from call to call
)

// loadFunctions asks DuckDB for the kinds of its functions. Aggregates and macros have none. If that fails,
// less is pushed down.
func (e *Engine) loadFunctions() map[string]functionKind {
	listing, _ := e.ask(`
		SELECT string_agg(function_name || ' ' || kind, chr(10)) FROM (
			SELECT function_name, CASE
				WHEN bool_or(stability = 'VOLATILE') THEN 'volatile'
				WHEN bool_and(function_type = 'scalar') THEN 'scalar'
			END AS kind
			FROM duckdb_functions() GROUP BY ALL)`)
	kinds := map[string]functionKind{}
	for line := range strings.SplitSeq(listing, "\n") {
		name, kind, _ := strings.Cut(line, " ")
		kinds[name] = functionKind(kind)
	}
	return kinds
}

func (e *Engine) kindOf(call node) functionKind {
	if call.has("is_operator") {
		return scalar
	}
	return e.functions()[strings.ToLower(call.text("function_name"))]
}

func (e *Engine) isVolatile(n node) bool {
	return n.has("sample") || n.class() == "FUNCTION" && e.kindOf(n) == volatile
}
