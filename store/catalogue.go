package store

import (
	"maps"
	"slices"

	"isotach/field"
	"isotach/grid"
)

// catalogue is the root of all that a dataset holds at one commit.
type catalogue struct {
	settings  settings
	totals    Totals
	leadBound [2]field.Seconds
	runs      link
	variables variableTable
	// grids are the most recently added ones, so that a grid is stored once without the root growing
	// where each run has its own.
	grids []storedGrid
}

const rememberedGrids = 64

// Totals sums up a dataset.
type Totals struct {
	// Fields counts reports or files where the dataset holds those.
	Runs, Fields int
	// Bytes counts the tiles of all layouts.
	Bytes int64
	// FirstRun and LastRun are zero if there are no runs.
	FirstRun, LastRun field.Time
}

type storedGrid struct {
	id  grid.ID
	doc Blob
}

func (cat *catalogue) code(c *coder) {
	c.json(&cat.settings)
	number(c, &cat.totals.Runs)
	number(c, &cat.totals.Fields)
	number(c, &cat.totals.Bytes)
	number(c, &cat.leadBound[0])
	number(c, &cat.leadBound[1])
	cat.runs.code(c)
	cat.variables.code(c)
	list(c, &cat.grids, func(g *storedGrid, c *coder) {
		c.digest((*[16]byte)(&g.id))
		c.blob(&g.doc)
	})
}

func (cat *catalogue) clone() *catalogue {
	c := *cat
	c.settings.Attributes = maps.Clone(cat.settings.Attributes)
	c.variables = cat.variables.clone()
	c.grids = slices.Clone(cat.grids)
	return &c
}
