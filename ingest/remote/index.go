package remote

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/field"
)

// Entry is a line of the index of a GRIB file: one field.
type Entry struct {
	// Span is where its message is.
	Span
	// Field counts from 0 the fields of a message that has several.
	Field int
	// Kind is the line's description without the values below. Fields of one kind are of one variable.
	Kind string
	// These are nil unless the line gives them in a way that is understood.
	Run    *field.Time
	Level  *field.Level
	Member *field.Member
	Lead   *field.Seconds
}

// ParseIndex reads an inventory of wgrib2, as NCEP publishes them, or ECMWF's lines of JSON. The entries are in the order of the file.
func ParseIndex(data []byte) (entries []Entry, _ error) {
	data, parse := bytes.TrimPrefix(data, []byte("\ufeff")), parseInventoryLine
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		parse = parseJSONLine
	}
	number := 0
	for line := range strings.Lines(string(data)) {
		if number, line = number+1, strings.TrimSpace(line); line == "" {
			continue
		}
		e, ok := parse(line)
		if !ok || e.From < 0 || e.To != End && e.To <= e.From {
			return nil, fault.Invalid.Errorf("line %d is not that of an index: %s", number, fault.Excerpt(line, 60))
		}
		entries = append(entries, e)
	}
	if len(entries) == 0 {
		return nil, fault.Invalid.Errorf("it is empty")
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.From, b.From) })
	next := int64(End)
	for i, entry := range slices.Backward(entries) {
		if i+1 < len(entries) && entries[i+1].From > entry.From {
			next = entries[i+1].From
		}
		entries[i].To = min(entry.To, next)
	}
	return entries, nil
}

// parsed returns nil for text that parse refuses.
func parsed[T any](text string, parse func(string) (T, error)) *T {
	if value, err := parse(text); err == nil {
		return &value
	}
	return nil
}

// ParseRun reads a time to the second.
func ParseRun(text string) (field.Time, error) {
	at, err := field.ParseTime(text)
	return field.TimeOf(at), err
}

var (
	// Only pressure and hybrid levels are sure to belong to one variable. Heights such as 2 m and 80 m may be different
	// ones.
	axisLevel = regexp.MustCompile(`^([\d.]+)( mb| hybrid level)$`)
	forecast  = regexp.MustCompile(`^(?:\d+-)?(\d+ (?:min|hour|day)) (.*fcst)$`)
	perturbed = regexp.MustCompile(`^ENS=[+-](\d+)$`)
)

// parseInventoryLine reads a line such as "12.2:4200404:d=2026082600:VGRD:850 mb:6 hour fcst:ENS=+1".
func parseInventoryLine(line string) (e Entry, ok bool) {
	words := strings.Split(strings.TrimSuffix(line, ":"), ":")
	if len(words) < 4 || !strings.HasPrefix(words[2], "d=") {
		return e, false
	}
	offset, err := strconv.ParseInt(words[1], 10, 64)
	e = Entry{Span: Span{offset, End}, Run: parsed(words[2][2:], ParseRun)}
	if _, place, isOfSeveral := strings.Cut(words[0], "."); isOfSeveral && err == nil {
		e.Field, err = strconv.Atoi(place)
		e.Field--
	}
	words = words[3:]
	for i, word := range words {
		if word == "anl" {
			word = "0 hour fcst"
		}
		if parts := axisLevel.FindStringSubmatch(word); parts != nil {
			e.Level, words[i] = parsed(parts[1], field.ParseLevel), parts[2]
		} else if parts := forecast.FindStringSubmatch(word); parts != nil {
			e.Lead, words[i] = parsed(parts[1], field.ParseSeconds), parts[2]
		} else if parts := perturbed.FindStringSubmatch(word); parts != nil {
			e.Member, words[i] = parsed(parts[1], field.ParseMember), "ENS"
		}
	}
	e.Kind = strings.Join(words, ":")
	return e, err == nil && e.Field >= 0
}

// parseJSONLine reads a line such as {"param": "t", "levtype": "pl", "levelist": "850", "step": "6", "_offset": 0, "_length": 609046}.
func parseJSONLine(line string) (e Entry, ok bool) {
	var keys map[string]json.RawMessage
	if json.Unmarshal([]byte(line), &keys) != nil {
		return e, false
	}
	text := func(key string) string { return strings.Trim(string(keys[key]), `"`) }
	offset, offsetErr := strconv.ParseInt(text("_offset"), 10, 62)
	length, lengthErr := strconv.ParseInt(text("_length"), 10, 62)
	step := text("step")
	e = Entry{
		Span: Span{offset, offset + length}, Run: parsed(text("date")+text("time"), ParseRun),
		Member: parsed(text("number"), field.ParseMember), Lead: parsed(step[strings.LastIndex(step, "-")+1:], field.ParseSeconds),
	}
	if levels := text("levtype"); levels == "pl" || levels == "ml" {
		e.Level = parsed(text("levelist"), field.ParseLevel)
	}
	isValue := map[string]bool{
		"_offset": true, "_length": true, "date": true, "time": true, "number": e.Member != nil, "step": e.Lead != nil, "levelist": e.Level != nil,
	}
	e.Kind = fmt.Sprint(strings.Contains(step, "-")) // a statistic over a period is another variable
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if !isValue[key] {
			e.Kind += " " + key + "=" + text(key)
		}
	}
	return e, offsetErr == nil && lengthErr == nil
}
