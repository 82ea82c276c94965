package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"isotach/fault"
	"isotach/query"
	"isotach/query/places"
	"isotach/query/request"
)

// values is a flag that may be repeated. It is not split at commas here, since only request.RequestFromText knows which
// commas separate items.
type values []string

// Decode replaces kong's decoder for slices, which would take the value in "--box -10,35,30,60" for a flag.
func (v *values) Decode(ctx *kong.DecodeContext) error {
	var text string
	err := ctx.Scan.PopValueInto("value", &text)
	*v = append(*v, text)
	return err
}

// requestFlags has a flag for each key of a request, named by the tag "key".
type requestFlags struct {
	Dataset   values `key:"dataset" group:"What" required:"" placeholder:"NAME" help:"The dataset, or several to compare."`
	Variables values `key:"variables" group:"What" required:"" placeholder:"LIST" help:"Names, * for all, or NAME=EXPRESSION."`
	Units     values `key:"units" group:"What" placeholder:"LIST" help:"A unit such as degC, or VARIABLE=UNIT."`
	Member    values `key:"member" group:"What" placeholder:"N" help:"A member, a list or a range."`
	Level     values `key:"level" group:"What" placeholder:"LEVEL" help:"A level (pressure in hPa), a layer such as 0.1-0.4, a list or a range."`
	Vertical  values `key:"vertical" group:"What" placeholder:"pressure" help:"Interpolate to --level in pressure (hPa), height or altitude (m)."`
	Winds     values `key:"winds" group:"What" placeholder:"grid" help:"Give wind components as stored, not eastward and northward."`

	Runs        values `key:"run" name:"run" group:"When" placeholder:"RUN" help:"latest, newest, all, best, a time, a list or a range."`
	Lead        values `key:"lead" group:"When" placeholder:"SPAN" help:"A lead such as 72h, a list or a range."`
	Time        values `key:"time" group:"When" placeholder:"TIME" help:"A valid time, a list or a range."`
	AsOf        values `key:"as_of" group:"When" placeholder:"TIME" help:"See only what was available by a time, or by -36h or -1d@10:00 from each valid time."`
	Period      values `key:"period" group:"When" placeholder:"SPAN" help:"The span that sums, means and extremes should cover."`
	Step        values `key:"step" group:"When" placeholder:"SPAN" help:"Interpolate to every such time, such as 1h."`
	Over        values `key:"over" group:"When" placeholder:"SPAN:STAT" help:"Reduce along time, such as 24h:max, 1mo:sum or t2m=1d:min. There are sum, mean, min, max, integral, std, qNN, time_of_max, time_of_min, first and hours."`
	Timezone    values `key:"timezone" group:"When" placeholder:"ZONE" help:"Where the days of --over and --as-of begin, such as Asia/Shanghai."`
	Offset      values `key:"offset" group:"When" placeholder:"SPAN" help:"Begin the spans of --over this long after midnight."`
	Rolling     bool   `key:"rolling" group:"When" help:"End a span of --over at every time."`
	Label       values `key:"label" group:"When" placeholder:"date" help:"Add the local date of each span of whole days."`
	Climatology values `key:"climatology" group:"When" placeholder:"BY" help:"Take means by dayofyear, month, season or hour. JSON with by, statistics and window also works."`

	Box            values `key:"box" group:"Where" placeholder:"W,S,E,N" help:"The cells within these bounds."`
	Stride         values `key:"stride" group:"Where" placeholder:"N" help:"Every Nth row and column."`
	Window         values `key:"window" group:"Where" placeholder:"T,L,B,R" help:"The rows and columns from the top left to the bottom right, counting from 0."`
	Grid           values `key:"grid" group:"Where" placeholder:"GRID" help:"Regrid to a step in degrees, to the grid of a dataset, or to 'regular'."`
	Points         values `key:"points" group:"Where" xor:"points" placeholder:"LAT,LON" help:"A point, several with semicolons between, or stations:DATASET."`
	PointsFile     string `group:"Where" xor:"points" placeholder:"FILE" help:"Points from CSV (lat, lon, and optionally id, weight, group) or GeoJSON."`
	Trajectory     values `key:"trajectory" group:"Where" xor:"trajectory" placeholder:"JSON" help:"Columns of lat, lon, time and perhaps level: one value for each row."`
	TrajectoryFile string `group:"Where" xor:"trajectory" placeholder:"FILE" help:"A trajectory from CSV."`
	Interpolation  values `key:"interpolation" group:"Where" placeholder:"METHOD" help:"bilinear or nearest; conservative for --grid; land or sea for points, with --mask."`
	Mask           values `key:"mask" group:"Where" placeholder:"VARIABLE" help:"The field that tells land from sea."`
	Neighbourhood  values `key:"neighbourhood" group:"Where" placeholder:"DISTANCE:STAT" help:"The max, min or mean of the cells within a distance, such as 25km:max."`
	Areas          values `key:"areas" group:"Where" xor:"areas" placeholder:"WKT" help:"A polygon as WKT, or GeoJSON."`
	AreasFile      string `group:"Where" xor:"areas" placeholder:"FILE" help:"Areas from GeoJSON or WKT."`
	Reduce         values `key:"reduce" group:"Where" placeholder:"STAT" help:"mean, min, max or sum, over each area or group of points; none to score the cells of areas."`
	MinCoverage    values `key:"min_coverage" group:"Where" placeholder:"SHARE" help:"How much of an area must lie on the grid, from 0 to 1. The default is 0.5."`
	Weight         values `key:"weight" group:"Where" placeholder:"COLUMN" help:"The points' column of weights, or 1 if they count alike."`
	Weights        values `key:"weights" group:"Where" placeholder:"VARIABLE" help:"A field that weights the cells of areas. Write VARIABLE:cell for one of counts."`

	Ensemble   values `key:"ensemble" group:"Across members" placeholder:"LIST" help:"mean, median, std, std_pop, min, max, count, qNN, p>X, p>=X, p<X or p<=X."`
	MinMembers values `key:"min_members" group:"Across members" placeholder:"N" help:"Give a statistic wherever this many members are present."`
	Pool       values `key:"pool" group:"Across members" placeholder:"AXIS" help:"run, dataset or both: count those as further members."`

	Inputs values `key:"inputs" group:"Composing" placeholder:"JSON" help:"Names for other requests, whose variables are written like NAME.t2m."`
	Then   values `key:"then" group:"Composing" placeholder:"JSON" help:"A request that goes on from the result of this one."`

	Verify           string   `group:"Verification" placeholder:"DATASET" help:"Score against this analysis or these stations. The whole key as JSON also works."`
	ObservationsFile string   `group:"Verification" placeholder:"FILE" help:"Score against CSV of lat, lon, time and a column for each variable."`
	ObservationUnits []string `group:"Verification" placeholder:"VARIABLE=UNIT" help:"The units of the observations."`
	Scores           []string `group:"Verification" placeholder:"SCORE" help:"bias, mae, rmse, crps, crps_fair, spread, rank_histogram, acc; and brier, reliability, pod, far, csi, ets or fss, as in brier>10."`
	By               []string `group:"Verification" placeholder:"AXIS" help:"Score each lead (the default), area, point, cell, run or month apart."`

	Shape    values `key:"shape" group:"Output" placeholder:"SHAPE" help:"table, or for Arrow array, values or coordinates."`
	Layout   values `key:"layout" group:"Output" placeholder:"LAYOUT" help:"Prefer map or series to the planner's choice. It changes no result."`
	Snapshot values `key:"snapshot" group:"Output" placeholder:"N|TAG" help:"Read the dataset as of this commit or tag."`
}

func (f *requestFlags) parse() (*query.Request, error) {
	keys := map[string][]string{}
	for flag, value := range reflect.ValueOf(*f).Fields() {
		key := flag.Tag.Get("key")
		if key == "" || value.IsZero() {
			continue
		}
		texts, isList := value.Interface().(values)
		if !isList {
			texts = values{fmt.Sprint(value)}
		}
		if err := refuseEmpty(key, texts); err != nil {
			return nil, err
		}
		keys[key] = texts
	}
	if verify, err := f.verifyKey(); err != nil {
		return nil, err
	} else if verify != "" {
		keys["verify"] = values{verify}
	}

	asked, err := request.RequestFromText(keys)
	if err == nil && f.PointsFile != "" {
		asked.Points, err = readFile(f.PointsFile, places.ReadPoints)
	}
	if err == nil && f.TrajectoryFile != "" {
		asked.Trajectory, err = readFile(f.TrajectoryFile, places.ReadTrajectory)
	}
	if err == nil && f.AreasFile != "" {
		asked.Areas, err = readFile(f.AreasFile, places.ReadAreas)
	}
	return asked, err
}

// verifyKey gathers the flags of verification into the JSON of their one key.
func (f *requestFlags) verifyKey() (string, error) {
	verify := map[string]any{}
	if strings.HasPrefix(strings.TrimSpace(f.Verify), "{") {
		if err := json.Unmarshal([]byte(f.Verify), &verify); err != nil {
			return "", fault.Invalid.Keyf("verify", "%w", err)
		}
	} else if f.Verify != "" {
		verify["against"] = f.Verify
	}
	if f.ObservationsFile != "" {
		observations, err := readFile(f.ObservationsFile, places.ReadObservations)
		if err != nil {
			return "", err
		}
		verify["observations"] = observations
	}
	if len(f.ObservationUnits) > 0 {
		units, err := request.RequestFromText(map[string][]string{"units": f.ObservationUnits})
		if err != nil {
			return "", err
		}
		verify["units"] = units.Units
	}
	if len(f.Scores) > 0 {
		verify["scores"] = f.Scores
	}
	if len(f.By) > 0 {
		verify["by"] = f.By
	}
	if len(verify) == 0 {
		return "", nil
	}
	text, err := json.Marshal(verify)
	return string(text), err
}

// readFile reads a file, or standard input for "-".
func readFile[T any](path string, read func(io.Reader) (*T, error)) (*T, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, fault.Invalid.Errorf("%w", err)
		}
		defer file.Close()
	}
	value, err := read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

// refuseEmpty keeps an unset shell variable from widening a request to everything.
func refuseEmpty(key string, texts values) error {
	if slices.Contains(texts, "") {
		return fault.Invalid.Keyf(key, "the value is empty")
	}
	return nil
}
