package grib

import "slices"

// Centres, as numbered in WMO's common code table C-11.
const (
	ncep       = 7
	nwsGateway = 8
	ecmwf      = 98
)

// habits are a producer's known departures from what its messages literally say.
type habits struct {
	// mayEndAtRun is set if a forecast's period can end at its reference time. For others, that is an end that was never filled in.
	mayEndAtRun bool
	// sumsFromRun is set if every sum starts with its run, whichever start it states.
	sumsFromRun bool
}

var producers = []struct {
	centre    int
	marsClass string // any, if empty
	habits
}{
	{nwsGateway, "", habits{mayEndAtRun: true}}, // NDFD issues periods that are under way or just over
	{ecmwf, "l5", habits{sumsFromRun: true}},    // ERA5-Land has a run each day, at 00 UTC
}

func readHabits(m message) habits {
	for _, p := range producers {
		if p.centre == m.centre && (p.marsClass == "" || p.marsClass == m.Text("marsClass")) {
			return p.habits
		}
	}
	return habits{}
}

// sharedTables are the local tables of edition 1 that belong to a model, and so to every centre that runs it.
var sharedTables = []struct {
	table, keeper int
	centres       []int
}{
	{253, 233, []int{82, 86, 88, 94, 99, 213, 214}}, // HARMONIE: Ireland; Sweden, Finland, Norway, Denmark, the Netherlands, Iceland, Spain
}

func keeperOf(centre, table int) int {
	for _, shared := range sharedTables {
		if shared.table == table && slices.Contains(shared.centres, centre) {
			return shared.keeper
		}
	}
	return 0
}
