package field

// Statistic says what a field's value is of its period.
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
	// LevelType is an identifier such as "surface", "isobaric" or "height".
	LevelType  string `json:"level_type"`
	LevelUnits string `json:"level_units,omitempty"`
	// SingleLevel is set where the name and level type say all there is to say, as for "t2m".
	SingleLevel bool      `json:"single_level,omitempty"`
	Statistic   Statistic `json:"statistic"`
	// Qualifier is an identifier for whatever else sets it apart, such as "q90" or "ensmean".
	Qualifier string `json:"qualifier,omitempty"`
	Kind      Kind   `json:"kind,omitempty"`
	// Vector names what the variable is a Component of, such as "wind". Where the level type does not
	// tell two vectors apart, it does: "wind 10", "wind 100".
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
