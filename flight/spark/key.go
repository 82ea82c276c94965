package spark

import (
	"math"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/decimal"
)

// key is the values of the key columns in one row. Times count seconds, and null is NaN.
type key map[string]float64

// keyOf reads the values as Spark holds them.
func (c *columns) keyOf(values []float64) (key, error) {
	const secondsPerDay, microsPerSecond = 86400, 1e6
	k := make(key, len(values))
	for i, of := range c.keys {
		value := values[i]
		switch of.Type {
		case "date":
			value *= secondsPerDay
		case "timestamp", "timestamp_ntz":
			value /= microsPerSecond
		case "float":
			value = decimal.Widen(float32(value))
		}
		if k[of.Name] = value; math.Abs(value) > 1e12 {
			return nil, fault.Invalid.Errorf("%s is %g in some rows", of.Name, value)
		}
	}
	for _, name := range []string{"run", "valid_time", "lead_hours"} {
		if math.IsNaN(k[name]) {
			return nil, fault.Invalid.Errorf("%s is null in some rows", name)
		}
	}
	return k, nil
}

// get reports false for a column that is null or not there.
func (k key) get(name string) (float64, bool) {
	value, exists := k[name]
	return value, exists && !math.IsNaN(value)
}

func secondsOf(hours float64) field.Seconds {
	return field.Seconds(math.Round(hours * float64(field.Hour)))
}

// header identifies a field. There is none where its period is null, as in a row that only other variables have.
func (c *columns) header(k key, v *variable) (h field.Header, exists bool, err error) {
	h = field.Header{Variable: v.Variable, AlongGrid: v.alongGrid, Key: field.Key{Member: field.NoMember}}
	if h.Run, h.Lead, err = k.times(); err != nil {
		return h, false, err
	}
	if c.isAnalysis {
		h.Run, h.Lead = h.Valid(), 0
	}
	hours, hasPeriod := k.get(v.period)
	if hasPeriod {
		h.Period = secondsOf(hours)
	} else if v.period != "" {
		return h, false, nil
	}
	if member, ok := k.get("member"); ok {
		if member < 0 || member != math.Trunc(member) || member >= math.MaxInt32 {
			return h, false, fault.Invalid.Errorf("member must number the members with integers from 0, and holds %g", member)
		}
		h.Member = field.Member(member)
	}
	if !v.SingleLevel {
		if h.Level.Value, exists = k.get("level"); !exists {
			return h, false, fault.Invalid.Errorf("level is null in some rows")
		}
		if to, isLayer := k.get("level_to"); isLayer {
			h.Level.To, h.Level.Layer = to, true
		}
	}
	return h, true, nil
}

func (k key) times() (run field.Time, lead field.Seconds, _ error) {
	started, hasRun := k.get("run")
	ends, hasValid := k.get("valid_time")
	hours, hasLead := k.get("lead_hours")
	run, valid, lead := field.Time(math.Round(started)), field.Time(math.Round(ends)), secondsOf(hours)
	switch {
	case !hasRun && !hasValid:
		return field.Timeless, 0, nil
	case !hasRun:
		return valid.Add(-lead), lead, nil
	case hasValid && !hasLead:
		return run, field.Seconds(valid - run), nil
	case hasValid && valid != run.Add(lead):
		return 0, 0, fault.Invalid.Errorf("valid_time is not run plus lead_hours: drop the one of the three that is out of date")
	}
	return run, lead, nil
}
