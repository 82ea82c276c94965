package spark

import (
	"context"
	"encoding/json"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/query"
	"isotach/query/request"
	"isotach/sql"
	"isotach/store"
)

// table is what the jar keeps of something that it can read, at one snapshot.
type table struct {
	Name   string     `json:"name"`
	Origin sql.Origin `json:"origin"`
	Schema schema     `json:"schema"`
	// Partitions is 0 unless the user has chosen.
	Partitions int64 `json:"partitions"`
}

type loadCommand struct {
	Options options `json:"options"`
	// Schema is the user's own, if any.
	Schema *schema `json:"schema"`
}

// load returns the table of the request that some options make.
func (s *server) load(ctx context.Context, _ *call, command *loadCommand) (any, error) {
	keys, err := command.Options.request()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(keys)
	if err != nil {
		return nil, err
	}
	asked, err := query.ParseRequest(text)
	if err != nil {
		return nil, err
	} else if asked.Shape != "" && asked.Shape != request.Table {
		return nil, fault.Invalid.Keyf("shape", "a DataFrame is always a table")
	}
	plan, err := s.engine.Plan(ctx, asked)
	if err != nil {
		return nil, err
	}
	commits, _ := plan.Schema().Metadata().GetValue(request.SnapshotKey)
	keys["snapshot"] = json.RawMessage("[" + commits + "]")
	t := table{Name: asked.Dataset[0], Schema: schemaOf(plan.Schema().Fields())}
	t.Schema.remember(plan.IsAnalysis(), warpedGridOf(asked, plan.Grid()))
	if t.Schema, err = command.pick(t.Schema); err != nil {
		return nil, err
	}
	if t.Partitions, err = command.Options.partitions(); err != nil {
		return nil, err
	}
	t.Origin.Request, err = json.Marshal(keys)
	return t, err
}

func isWarped(g *grid.Grid) bool { return g != nil && !g.IsRectilinear() }

// warpedGridOf returns the dataset that has the grid of a request's map, unless that is a latitude-longitude one.
func warpedGridOf(r *request.Request, g *grid.Grid) (dataset string) {
	if !isWarped(g) {
		return ""
	}
	for dataset = r.Dataset[0]; r != nil; r = r.Next() {
		if r.Grid != nil && r.Grid.Dataset != "" {
			dataset = r.Grid.Dataset
		}
	}
	return dataset
}

// pick returns the columns that the user's schema or the option columns names.
func (c *loadCommand) pick(all schema) (schema, error) {
	key := "columns"
	names, err := c.Options.items(key)
	if c.Schema != nil {
		key, names = "schema", c.Schema.names()
	}
	if names == nil {
		return all, err
	}
	picked := schema{Type: all.Type, Fields: []column{}}
	for i, name := range names {
		own := all.find(name)
		if own == nil {
			return all, fault.Invalid.Keyf(key, "there is no column %.80s; there are %s", name, fault.Alternatives(name, all.names()))
		}
		if c.Schema != nil && c.Schema.Fields[i].Type != own.Type {
			return all, fault.Invalid.Keyf(key, "%s is %s, not %.80v; cast it after loading", name, own.Type, c.Schema.Fields[i].Type)
		}
		picked.Fields = append(picked.Fields, *own)
	}
	return picked, nil
}

type tablesCommand struct {
	// Dataset is empty to list the names of all.
	Dataset string `json:"dataset"`
	// Snapshot is the number of a commit, a tag, or empty for the newest.
	Snapshot string `json:"snapshot"`
}

// tables returns a dataset's SQL tables or, if no dataset is named, the names of all datasets.
func (s *server) tables(ctx context.Context, _ *call, command *tablesCommand) (any, error) {
	if command.Dataset == "" {
		return s.store.Datasets(ctx)
	}
	snapshot, err := s.store.SnapshotAt(ctx, command.Dataset, command.Snapshot)
	if err != nil {
		return nil, err
	}
	stored, err := s.planner.StoredTables(ctx, command.Dataset, snapshot.Commit())
	return small.Collect(stored, func(t sql.StoredTable) table {
		return table{Name: t.Name, Origin: sql.Origin{Dataset: command.Dataset, Table: t.Name, Snapshot: snapshot.Commit()}, Schema: describe(t, snapshot)}
	}), err
}

// describe adds to a table's columns the parts of their descriptions that SQL leaves out.
func describe(t sql.StoredTable, snapshot *store.Snapshot) schema {
	described, variables := schemaOf(t.Columns), map[string]field.Variable{}
	for _, v := range snapshot.Variables() {
		variables[v.FullName()] = v
	}
	for i, fullName := range t.Variables {
		v, name := variables[fullName], t.Columns[i].Name
		for key, value := range map[string]string{"level_type": v.LevelType, "level_units": v.LevelUnits, "vector": v.Vector, "component": string(v.Component)} {
			described.note(name, key, value)
		}
		if v.SingleLevel {
			described.note(name, "single_level", "true")
		}
	}
	gridOf := ""
	if slices.ContainsFunc(t.Grids, isWarped) {
		gridOf = snapshot.Name()
	}
	described.remember(snapshot.Analysis(), gridOf)
	return described
}
