package cf

import (
	"math"
	"regexp"
	"strconv"

	"isotach/field"
)

// Totals is what is known of a producer's sums, beyond what its files say.
type Totals struct {
	// SinceRun is set where they count from the start of the run.
	SinceRun bool
	// Restart, unless 0, is how often they then start again from zero.
	Restart field.Seconds
	// Bucket, unless 0, is subtracted from a total each time that the total exceeds it, as with WRF's BUCKET_MM. The
	// variable named Counter counts those times, so the true total is value + Bucket * count.
	Bucket  float64
	Counter string
	// MayRestart, unless 0, is a cycle, counted from midnight UTC, at which the totals may restart. ERA5-Land's do and
	// ERA5's do not, under the same attributes, so only the values can tell.
	MayRestart field.Seconds
	// OnlyGrows is set where such a total never falls within its cycle.
	OnlyGrows bool
}

// habit is what a producer means by some of its variables.
type habit struct {
	// global is an attribute that marks the producer's files. Without one, the names alone decide.
	global string
	// A variable must match these, unless they are nil.
	names, description *regexp.Regexp

	statistic field.Statistic
	kind      field.Kind
	// gridWind marks components of the wind along the grid, whose names start with U or V.
	gridWind bool
	Totals
	// restartMinutes and bucket name the attributes of the file that hold those numbers.
	restartMinutes, bucket string
}

// WRF names a global attribute that all files of the WRF model have.
const WRF = "WEST-EAST_GRID_DIMENSION"

func names(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }

var sinceRun = Totals{SinceRun: true}

// The first row that matches decides. WRF's follow its Registry.EM_COMMON and phys/module_diag_misc.F.
// ERA5-Land's follow ECMWF's "Conversion table for accumulated variables"; ERA5's of the same names cover one hour.
var habits = []habit{
	{global: WRF, names: names(`RAINC|RAINNC`), statistic: field.Sum, Totals: sinceRun, bucket: "BUCKET_MM"},
	{global: WRF, names: names(`AC[SL]W(UP|DN)[TB]C?`), statistic: field.Sum, Totals: sinceRun, bucket: "BUCKET_J"},
	{global: WRF, names: names(`PREC_ACC_N?C|SNOW_ACC_NC`), statistic: field.Sum, Totals: sinceRun, restartMinutes: "PREC_ACC_DT"},
	{global: WRF, names: names(`I_RAINN?C|I_AC\w+`), statistic: field.Instant},
	{global: WRF, names: names(`SFROFF|UDROFF`), statistic: field.Sum, Totals: sinceRun},
	{global: WRF, description: regexp.MustCompile(`^ACCUMULATED`), statistic: field.Sum, Totals: sinceRun},
	{global: WRF, description: regexp.MustCompile(`CATEGORY$`), kind: field.Category},
	{global: WRF, names: names(`(?i)[UV](\d*|_PL|_ZL)|UU|VV`), gridWind: true},

	{names: names(`tp|sf|ro|sro|ssro|smlt|ssr|ssrd|strd`), Totals: Totals{MayRestart: field.Day, OnlyGrows: true}},
	{names: names(`e|es|pev|evabs|evaow|evatc|evavt|slhf|sshf|str`), Totals: Totals{MayRestart: field.Day}},
}

// habitOf returns the zero habit if nothing is known.
func habitOf(name string, attrs, global Attributes) habit {
	for _, h := range habits {
		_, isMarked := global[h.global]
		if (h.global == "" || isMarked) && (h.names == nil || h.names.MatchString(name)) &&
			(h.description == nil || h.description.MatchString(attrs["description"])) {
			return h
		}
	}
	return habit{}
}

func (h habit) totals(name string, global Attributes) Totals {
	// WRF writes 0 or -1 for an option that is off.
	positive := func(attribute string) float64 {
		if number, err := strconv.ParseFloat(global[attribute], 64); err == nil && number > 0 && !math.IsInf(number, 0) {
			return number
		}
		return 0
	}
	t := h.Totals
	if h.restartMinutes != "" {
		t.Restart = field.Seconds(min(math.Round(60*positive(h.restartMinutes)), float64(field.MaxSeconds)))
		t.SinceRun = t.Restart > 0
	}
	if t.Bucket = positive(h.bucket); t.Bucket > 0 {
		t.Counter = "I_" + name
	}
	return t
}
