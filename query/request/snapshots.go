package request

import (
	"encoding/json"
	"strconv"
)

// Snapshot is the number of a commit, or the name of a tag. Empty text and 0 mean the newest.
type Snapshot string

// Snapshots has one for each dataset that a request reads.
type Snapshots = OneOrMany[Snapshot]

// Commits returns the snapshots with some numbers.
func Commits(numbers ...int64) (snapshots Snapshots) {
	for _, number := range numbers {
		snapshots = append(snapshots, Snapshot(strconv.FormatInt(number, 10)))
	}
	return snapshots
}

// Commit returns the number, or false for a tag.
func (s Snapshot) Commit() (number int64, ok bool) {
	if s == "" {
		return 0, true
	}
	number, err := strconv.ParseInt(string(s), 10, 64)
	return number, err == nil
}

// UnmarshalJSON reads a number or text.
func (s *Snapshot) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, (*string)(s))
	}
	var number int64
	err := json.Unmarshal(text, &number)
	*s = Commits(number)[0]
	return err
}

// MarshalJSON writes a commit as a number.
func (s Snapshot) MarshalJSON() ([]byte, error) {
	if number, ok := s.Commit(); ok {
		return json.Marshal(number)
	}
	return json.Marshal(string(s))
}

// LoneTag returns the tag if the request's Snapshot is a single tag. That tag then applies to every dataset that has it.
func (r *Request) LoneTag() (tag string, ok bool) {
	if len(r.Snapshot) != 1 {
		return "", false
	}
	_, numbered := r.Snapshot[0].Commit()
	return string(r.Snapshot[0]), !numbered
}
