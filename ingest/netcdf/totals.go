package netcdf

import (
	"math"
	"slices"

	"isotach/fault"
	"isotach/field"
	nc "isotach/ingest/netcdf/libnetcdf"
)

// findCounter finds the counter of a WRF total. WRF takes a fixed amount, the bucket, off a total that passes it, and
// counts how often.
func (p *plan) findCounter() error {
	if p.said.Bucket == 0 {
		return nil
	}
	if p.counter = p.dataset.find(p.Variable, p.said.Counter); p.counter == nil || !p.counter.Type.IsNumber() || !slices.Equal(p.counter.Dimensions, p.Dimensions) {
		return fault.Invalid.Errorf("it loses %v each time that it passes that, and the file lacks %s, which says how often: "+
			"keep that variable in the file, or leave this one out with --variables", p.said.Bucket, p.said.Counter)
	}
	return nil
}

// addBuckets turns a plane of what is left in the bucket into the whole totals.
func (p *plan) addBuckets(values []float32, index []int) error {
	count := slices.Repeat([]int{1}, len(index))
	count[p.first], count[p.second] = p.Dimensions[p.first].Length, p.Dimensions[p.second].Length
	buckets, err := readNumbers(p.counter, index, count)
	if err != nil {
		return blame(p.counter, err)
	}
	for i, emptied := range buckets {
		values[i] = float32(float64(values[i]) + float64(emptied*p.said.Bucket))
	}
	return nil
}

// mayRestart reports whether only the values can say if a variable's totals restart. It then has one axis of valid times.
func (p *plan) mayRestart() bool {
	t := &p.timing
	return p.said.MayRestart != 0 && p.variable.Statistic == field.Sum && p.dataset.settings.Restart == nil &&
		t.valid.exists() && p.roles[roleRun] == nil && !t.hasLeads() && !t.period.exists() && !t.start.exists() && isAxis(p.roles[roleTime])
}

// shownRestart returns the cycle with which the values show that a variable's totals restart, or 0. All totals of a file
// restart alike, so one that only grows, such as rain, decides for those that may fall, such as evaporation.
func (p *plan) shownRestart() field.Seconds {
	if !p.mayRestart() {
		return 0
	}
	d, times := p.dataset, p.roles[roleTime]
	for _, v := range d.Variables {
		if _, isSettled := d.restarts[times]; isSettled || !mayHoldFields(v) || !d.descriptions[v].OnlyGrows {
			continue
		}
		if witness, err := d.plan(v); err == nil && witness.mayRestart() && witness.roles[roleTime] == times {
			if restarts, isClear := witness.sample().restarts(p.said.MayRestart); isClear {
				d.restarts[times] = restarts
			}
		}
	}
	if d.restarts[times] {
		return p.said.MayRestart
	}
	return 0
}

// sample is the values of some cells at consecutive times.
type sample struct {
	times  []field.Time
	planes [][]float64
}

// sample reads the first times of a band of cells across the middle of the grid. It is empty if they cannot be read.
func (p *plan) sample() (s sample) {
	const mostCells, mostValues = 1 << 16, 1 << 22
	start, count := make([]int, len(p.Dimensions)), slices.Repeat([]int{1}, len(p.Dimensions))
	rows, along := p.Dimensions[p.first].Length, slices.Index(p.Dimensions, p.roles[roleTime].Dimensions[0])
	count[p.second] = min(p.Dimensions[p.second].Length, mostCells)
	count[p.first] = min(rows, mostCells/max(1, count[p.second]))
	start[p.first] = (rows - count[p.first]) / 2
	count[along] = min(p.Dimensions[along].Length, mostValues/max(1, nc.Product(count...)))
	numbers, err := readNumbers(p.Variable, start, count)
	if err != nil {
		return s
	}
	s = sample{times: p.timing.valid.values[:count[along]], planes: make([][]float64, count[along])}
	stride := nc.Product(count[along+1:]...)
	for i, number := range numbers {
		s.planes[i/stride%count[along]] = append(s.planes[i/stride%count[along]], number)
	}
	return s
}

// restarts reports whether the values grow all through each cycle, and drop only between cycles. Hourly amounts grow for
// a few hours at most, as sunshine does in the morning. isClear is false if the sample cannot tell, as in a dry spell.
func (s sample) restarts(cycle field.Seconds) (restarts, isClear bool) {
	// Packing makes a total fall a little now and then.
	const fewestSteps, noise = 6, 1e-3
	if len(s.times) <= fewestSteps {
		return false, true
	}
	step := field.Seconds(s.times[1] - s.times[0])
	if step <= 0 || cycle%step != 0 || field.Seconds(len(s.times))*step < cycle {
		return false, true
	}
	var rise, fall, drop float64
	crossings, risingAt := 0, map[field.Seconds]bool{}
	for i := 1; i < len(s.times); i++ {
		if s.times[i] != s.times[i-1].Add(step) {
			break
		}
		up, down := changes(s.planes[i-1], s.planes[i])
		if phase := (field.Seconds(s.times[i-1])%cycle + cycle) % cycle; phase == 0 {
			crossings, drop = crossings+1, drop+down
		} else if rise, fall = rise+up, fall+down; up > down {
			risingAt[phase] = true
		}
		isClear = field.Seconds(i+1)*step >= cycle
	}
	if isClear && fall > noise*rise {
		return false, rise > 0
	}
	restarts = isClear && len(risingAt) >= fewestSteps && (crossings == 0 || drop > fall)
	return restarts, restarts
}

// changes adds up the rises and the falls of all cells that have a value at both times.
func changes(before, after []float64) (up, down float64) {
	for i, value := range after {
		if change := value - before[i]; !math.IsNaN(change) {
			up, down = up+max(change, 0), down+max(-change, 0)
		}
	}
	return up, down
}
