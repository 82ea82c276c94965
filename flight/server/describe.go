package server

import (
	"context"

	"isotach/fault"
	"isotach/field"
	"isotach/field/cf"
)

// describeCommand holds the attributes of some variables, as a NetCDF file or an xarray.Dataset has them.
type describeCommand struct {
	Attributes cf.Attributes `json:"attributes"`
	Variables  []struct {
		Name       string        `json:"name"`
		Attributes cf.Attributes `json:"attributes"`
		// Times are the names by which its cell methods may refer to its time.
		Times []string `json:"times"`
	} `json:"variables"`
}

// describedVariable is the part of a field's header that attributes can give.
type describedVariable struct {
	Variable  field.Variable `json:"variable"`
	AlongGrid bool           `json:"along_grid"`
}

// readAttributes lets a client that writes read attributes by the same rules as ingest.
func (*service) readAttributes(_ context.Context, command describeCommand) ([]describedVariable, error) {
	descriptions := make([]*cf.Description, len(command.Variables))
	for i, v := range command.Variables {
		descriptions[i] = new(cf.Describe(v.Name, v.Attributes, command.Attributes, v.Times))
	}
	cf.Pair(descriptions)
	described := make([]describedVariable, len(descriptions))
	for i, d := range descriptions {
		if d.Bucket > 0 {
			return nil, fault.Invalid.Errorf("%s is only a part of its total, whose whole buckets of %g are counted in %s: "+
				"ingest the file, or add them yourself and drop the attribute that gives their size", d.Name, d.Bucket, d.Counter)
		}
		described[i] = describedVariable{d.Variable, d.AlongGrid}
	}
	return described, nil
}
