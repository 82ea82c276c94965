package field

// Statistic says how a field's value sums up its period, such as by a sum or a maximum.
type Statistic string

// The statistics that queries know how to combine. A source may bring others, such as "std".
const (
	Instant Statistic = "instant"
	Sum     Statistic = "sum"
	Mean    Statistic = "mean"
	Max     Statistic = "max"
	Min     Statistic = "min"
)

// Kind says how values may be interpolated and averaged.
type Kind string

// The kinds of value.
const (
	Continuous Kind = ""
	Category   Kind = "category"  // codes and flags: always the nearest cell
	Direction  Kind = "direction" // degrees on a circle: averaged as vectors
)

// Component says which part of a horizontal vector a variable is.
type Component string

// The components.
const (
	X Component = "x" // eastward, or along a grid's rows
	Y Component = "y" // northward, or a right angle anticlockwise from X
)

// Variable is a parameter on one type of level, with one statistic.
type Variable struct {
	// Codes is how the source identifies the variable, such as "grib2/0.0.0/100/instant". It outlives
	// a change of name in the source's tables. It is empty where the source has only names.
	Codes string `json:"codes,omitempty"`
	// Name is an identifier such as "t2m". Several variables of a dataset may share it.
	Name      string `json:"name"`
	ShortName string `json:"short_name,omitempty"`
	LongName  string `json:"long_name,omitempty"`
	Units     string `json:"units,omitempty"`
	// Difference is set for a spread, an anomaly, an error or a change. Its units convert without an offset.
	Difference bool `json:"difference,omitempty"`
	// LevelType is an identifier such as "surface", "isobaric" or "height".
	LevelType  string `json:"level_type"`
	LevelUnits string `json:"level_units,omitempty"`
	// SingleLevel is set where the name and level type say all there is to say, as for "t2m".
	SingleLevel bool `json:"single_level,omitempty"`
	// Statistic says how a field sums up its Period. If the Period is 0 for anything but an Instant, it is unknown,
	// except at lead 0 of a forecast, where a running total starts.
	Statistic Statistic `json:"statistic"`
	// Static is set for an Instant that does not change with time, such as orography. It pairs with every run and time.
	Static bool `json:"static,omitempty"`
	// Qualifier is an identifier for whatever else sets it apart, such as "q90" or "ensmean".
	Qualifier string `json:"qualifier,omitempty"`
	Kind      Kind   `json:"kind,omitempty"`
	// Vector names what the variable is a Component of, such as "wind". Only its own partner may share the
	// name, the level type, the statistic and the qualifier: so "wind 10" and "wind 100".
	Vector    string    `json:"vector,omitempty"`
	Component Component `json:"component,omitempty"`
}

// Pairs reports whether the two variables are the two components of one vector.
func (v Variable) Pairs(other Variable) bool {
	return v.Vector != "" && v.Vector == other.Vector && v.Component != other.Component &&
		v.LevelType == other.LevelType && v.Statistic == other.Statistic && v.Qualifier == other.Qualifier
}

// FullName is unique in a dataset, and depends on nothing but the variable: "t_isobaric", "tp_surface_sum".
func (v Variable) FullName() string {
	name := v.Name + "_" + v.LevelType
	if v.Statistic != Instant {
		name += "_" + string(v.Statistic)
	}
	if v.Qualifier != "" {
		name += "_" + v.Qualifier
	}
	return name
}
