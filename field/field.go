// Package field holds the words of the data model: what identifies a 2-D plane of values.
package field

import (
	"fmt"
	"strconv"
)

// Member numbers a member of an ensemble, as its source does.
type Member int32

// NoMember marks a field that is not part of an ensemble.
const NoMember Member = -1

// Step places a field on its run's time axis.
type Step struct {
	// Lead is the time from the start of the run to the field's valid time.
	Lead Seconds `json:"lead"`
	// Period is the span that a sum, mean or extreme covers, ending at Lead. It is 0 for an instant.
	Period Seconds `json:"period"`
}

// Start returns the lead at which the period begins.
func (s Step) Start() Seconds { return s.Lead - s.Period }

// Compare orders steps by lead, then by period.
func (s Step) Compare(other Step) int {
	if s.Lead != other.Lead {
		return s.Lead.Compare(other.Lead)
	}
	return s.Period.Compare(other.Period)
}

// Key identifies a field among those of one variable.
type Key struct {
	Run    Time   `json:"run"`
	Member Member `json:"member"`
	Level  Level  `json:"level"`
	Step
}

// Valid returns the time for which the field holds.
func (k Key) Valid() Time { return k.Run.Add(k.Lead) }

func (k Key) String() string {
	text := "run " + k.Run.String()
	if k.Member != NoMember {
		text += ", member " + strconv.Itoa(int(k.Member))
	}
	if k.Level != (Level{}) {
		text += ", level " + k.Level.String()
	}
	text += ", lead " + k.Lead.String()
	if k.Period != 0 {
		text += ", period " + k.Period.String()
	}
	return text
}

// Header is all that a source says about a field, apart from its grid and its values.
type Header struct {
	Variable Variable `json:"variable"`
	Key
	// EnsembleSize is the number of members that the source announces, or 0.
	EnsembleSize int `json:"ensemble_size,omitempty"`
	// AlongGrid is set where the field is a vector's component along the rows or columns of a
	// curvilinear grid, rather than to the east or north. All of a variable's fields in a run agree.
	AlongGrid bool `json:"along_grid,omitempty"`
	// Published, unless 0, is when the field's producer made it available. A time in the write's options overrides it.
	Published Time `json:"published,omitempty"`
	// Hybrid is set where the source says where a level of the model lies.
	Hybrid *Hybrid `json:"hybrid,omitempty"`
	// Origin tells people where the field came from, such as "gfs.grib2, message 3". It is not stored.
	Origin string `json:"origin,omitempty"`
}

func (h Header) String() string { return fmt.Sprintf("%s (%s)", h.Variable.FullName(), h.Key) }
