package result

import "github.com/apache/arrow-go/v18/arrow"

// AddCoordinate gives the table one of the coordinates of another.
func (t *Table) AddCoordinate(from *Table, column int) {
	own := from.columns[column]
	if own.Name == "lon" {
		own.build = func(r *rows) arrow.ArrayData {
			if r.Places.IsWarped() {
				r.lats().Release() // it works out the longitudes too
			}
			return r.lons()
		}
	}
	t.columns = append(t.columns, own)
}

// AddOutput gives the table a column with one of the outputs of each slab.
func (t *Table) AddOutput(name string, output int) {
	t.Add(name, arrow.PrimitiveTypes.Float32, "", func(r *rows) arrow.ArrayData { return r.values(output) })
}
