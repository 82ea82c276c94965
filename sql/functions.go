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

// loadFunctions asks DuckDB for the kinds of its functions. Aggregates and macros have none.
func (s *session) loadFunctions() {
	listing, err := s.ask(`
		SELECT string_agg(function_name || ' ' || kind, chr(10)) FROM (
			SELECT function_name, CASE
				WHEN bool_or(stability = 'VOLATILE') THEN 'volatile'
				WHEN bool_and(function_type = 'scalar') THEN 'scalar'
			END AS kind
			FROM duckdb_functions() GROUP BY ALL)`)
	if err != nil {
		return
	}
	kinds := map[string]functionKind{}
	for line := range strings.SplitSeq(listing, "\n") {
		name, kind, _ := strings.Cut(line, " ")
		kinds[name] = functionKind(kind)
	}
	s.functions.Store(&kinds)
}

func (s *session) kindOf(call node) functionKind {
	if call.has("is_operator") {
		return scalar
	}
	if s.functions.Load() == nil {
		s.loadFunctions()
	}
	if kinds := s.functions.Load(); kinds != nil {
		return (*kinds)[strings.ToLower(call.text("function_name"))]
	}
	return volatile // so it is not pushed down
}

func (s *session) isVolatile(n node) bool {
	return n.has("sample") || n.class() == "FUNCTION" && s.kindOf(n) == volatile
}
