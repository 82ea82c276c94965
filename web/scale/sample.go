package scale

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/admission"
	"isotach/internal/inflight"
	"isotach/internal/memo"
	"isotach/query"
	"isotach/query/request"
)

const (
	sampledCells = 4096 // of each map
	maxCodes     = 64
)

// sampledTimes are fractions of a run or an archive. They are uneven, so as not to keep to one hour or season.
var sampledTimes = []float64{0, 0.31, 0.67, 1}

// Chooser remembers the ranges that it has sampled. It is safe for concurrent use.
type Chooser struct {
	engine *query.Engine
	known  *memo.Cache
	// sampling lets the tiles of a map, which are requested together, share one sample.
	sampling inflight.Group[sampleKey, summary]
}

// sampleKey is a request as JSON.
type sampleKey string

// NewChooser returns a chooser that keeps its ranges in a cache.
func NewChooser(engine *query.Engine, cache *memo.Cache) *Chooser {
	return &Chooser{engine: engine, known: cache}
}

// Wait returns when no sampling uses the store any more.
func (c *Chooser) Wait() { c.sampling.Wait() }

// summary holds the range of some values without their outliers, and the first few distinct values, in case they are codes.
type summary struct {
	low, high float64
	codes     []float64
}

// sample looks at a few times of the latest run, or of the whole of an analysis. It ignores which time, run and
// member the request is for, unless the latest run has nothing to show.
func (c *Chooser) sample(ctx context.Context, asked *query.Request, plan *query.Plan) (summary, error) {
	axes, err := plan.Axes()
	if err != nil {
		return summary{}, err
	}
	own := *asked
	if own.Points = nil; len(own.Reads()) > 1 {
		own.Grid = request.Regular() // The datasets may have different grids.
	}
	general := own
	general.Run, general.Lead, general.Time, general.AsOf = request.Selector{}, request.Selector{}, request.Selector{}, ""
	if len(general.Ensemble) == 0 {
		general.Member = request.Selector{}
	}
	key, err := json.Marshal(general)
	if err != nil {
		return summary{}, err
	}
	if seen, ok := memo.Get[summary](c.known, sampleKey(key)); ok {
		return seen, nil
	}
	return c.sampling.Do(ctx, sampleKey(key), func(ctx context.Context) (summary, error) {
		ctx, account := admission.Of(ctx).Budget().Open(ctx, nil) // it may outlast the call that starts it
		defer account.End()
		values, err := c.acrossTime(ctx, general, axes.Attrs["analysis"] != "")
		if kind := fault.KindOf(err); kind == fault.NotFound || kind == fault.Invalid || err == nil && len(values) == 0 {
			values, err = c.thinned(ctx, own)
		}
		if err != nil {
			return summary{}, err
		}
		seen := summarise(values)
		if len(values) > 0 {
			c.known.Put(sampleKey(key), seen, len(key)+8*len(seen.codes))
		}
		return seen, nil
	})
}

func (c *Chooser) acrossTime(ctx context.Context, asked query.Request, isAnalysis bool) (values []float64, err error) {
	plan, err := c.engine.Plan(ctx, &asked)
	if err != nil {
		return nil, err
	}
	axes, err := plan.Axes()
	if err != nil {
		return nil, err
	}
	if members, _ := axes.Coords["member"].Values.([]any); len(members) > 0 {
		asked.Member = request.One(fmt.Sprintf("%.0f", members[0]))
	}
	axis := "lead"
	if isAnalysis {
		axis = "valid_time"
	}
	times, _ := axes.Coords[axis].Values.([]any)
	if len(times) == 0 {
		return nil, nil
	}
	for _, fraction := range sampledTimes {
		seconds, _ := times[int(math.Round(fraction*float64(len(times)-1)))].(float64)
		if isAnalysis {
			asked.Time = request.One(field.Time(seconds).String())
		} else {
			asked.Lead = request.One(field.Seconds(seconds).String())
		}
		more, err := c.thinned(ctx, asked)
		if err != nil && fault.KindOf(err) != fault.NotFound { // no period ends at the first lead
			return nil, err
		}
		values = append(values, more...)
	}
	return values, nil
}

// thinned returns finite values from all over one map.
func (c *Chooser) thinned(ctx context.Context, asked query.Request) (values []float64, err error) {
	asked.Shape = request.Values
	plan, err := c.engine.Plan(ctx, &asked)
	if err != nil {
		return nil, err
	}
	asked.Stride = max(1, int(math.Sqrt(float64(plan.Rows())/sampledCells)))
	if plan, err = c.engine.Plan(ctx, &asked); err != nil {
		return nil, err
	}
	columns, err := plan.Gather(ctx)
	for _, value := range columns[0] {
		if math.Abs(float64(value)) <= math.MaxFloat32 {
			values = append(values, float64(value))
		}
	}
	return values, err
}

func summarise(values []float64) summary {
	if len(values) == 0 {
		return summary{}
	}
	slices.Sort(values)
	outliers, last := len(values)/500, len(values)-1
	if values[outliers] == values[last-outliers] {
		outliers = 0
	}
	seen := summary{low: values[outliers], high: values[last-outliers]}
	distinct := slices.Compact(values)
	seen.codes = slices.Clone(distinct[:min(len(distinct), maxCodes)])
	return seen
}
