package store

import (
	"maps"
	"slices"

	"isotach/field"
	"isotach/grid"
	"isotach/store/internal/catalog"
)

// catalogue is the root of all that a dataset holds at one commit.
type catalogue struct {
	settings  settings
	totals    Totals
	leadBound [2]field.Seconds
	runs      catalog.Link
	variables variableTable
	// grids lists the most recently added grids, so that new fields can reuse a stored one. The list is bounded because
	// in some datasets every run has a grid of its own.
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

func (cat *catalogue) code(c *catalog.Coder) {
	c.Json(&cat.settings)
	catalog.Number(c, &cat.totals.Runs)
	catalog.Number(c, &cat.totals.Fields)
	catalog.Number(c, &cat.totals.Bytes)
	catalog.Number(c, &cat.leadBound[0])
	catalog.Number(c, &cat.leadBound[1])
	cat.runs.Code(c)
	cat.variables.code(c)
	catalog.List(c, &cat.grids, func(g *storedGrid, c *catalog.Coder) {
		c.Digest((*[16]byte)(&g.id))
		c.Blob(&g.doc)
	})
}

func (cat *catalogue) clone() *catalogue {
	c := *cat
	c.settings.Attributes = maps.Clone(cat.settings.Attributes)
	c.settings.Tags = maps.Clone(cat.settings.Tags)
	c.variables = cat.variables.clone()
	c.grids = slices.Clone(cat.grids)
	return &c
}
