package netcdf

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field/cf"
	nc "isotach/ingest/netcdf/libnetcdf"
	"isotach/ingest/source"
)

// dataset is an open file, and what has been worked out about it.
type dataset struct {
	*nc.File
	path     string
	info     os.FileInfo
	settings source.Settings
	zone     *time.Location
	isWRF    bool
	// given holds the flags that are set, and used those that the file as a whole has a use for.
	given, used source.Flags

	// meshes are those that the file describes, and gridFile those of --grid. For each variable on a mesh, cells has the
	// index of its dimension of cells.
	meshes   []*mesh
	gridFile source.Meshes
	cells    map[*nc.Variable]int

	byPath map[string]*nc.Variable
	// loose lists the variables that count as coordinates even if no attribute names them, such as a scalar called time.
	loose        []*nc.Variable
	coordinates  map[*nc.Variable]*coordinate
	plans        map[*nc.Variable]*plan
	descriptions map[*nc.Variable]*cf.Description
	// restarts says, by their time coordinate, whether the values show that totals restart.
	restarts map[*nc.Variable]bool
}

func openDataset(file source.File) (*dataset, error) {
	handle, err := os.Open(file.Path)
	if err != nil {
		return nil, fault.Invalid.Errorf("%w", err)
	}
	defer handle.Close()
	d := &dataset{
		path: file.Path, settings: file.Settings, given: file.Given(), gridFile: file.Meshes, cells: map[*nc.Variable]int{},
		descriptions: map[*nc.Variable]*cf.Description{}, restarts: map[*nc.Variable]bool{},
		byPath: map[string]*nc.Variable{}, coordinates: map[*nc.Variable]*coordinate{}, plans: map[*nc.Variable]*plan{},
	}
	if d.info, err = handle.Stat(); err != nil {
		return nil, err
	}
	if d.zone, err = file.Timezone.Location(); err != nil {
		return nil, err
	}
	if err := cmp.Or(checkLength(handle, d.info.Size()), nc.Load()); err != nil {
		return nil, err
	}
	if d.File, err = nc.Open(file.Path); err != nil {
		return nil, fault.Invalid.Errorf("netCDF-C cannot open it (%w): it is cut off, damaged, still being written, or HDF5 of another kind", err)
	}
	_, d.isWRF = d.Attributes[cf.WRF]
	for _, v := range d.Variables {
		d.byPath[v.Group+v.Name] = v
		if d.isLoose(v) {
			d.loose = append(d.loose, v)
		}
	}
	if d.hasAll(slices.Collect(maps.Keys(file.Dimensions))) {
		d.used |= source.DimensionFlag
	}
	d.findMeshes()
	d.markUnstructured()
	d.describeAll()
	return d, nil
}

// hasAll reports whether each name is that of a variable or a dimension.
func (d *dataset) hasAll(names []string) bool {
	for _, v := range d.Variables {
		names = slices.DeleteFunc(names, func(name string) bool {
			return name == v.Name || slices.ContainsFunc(v.Dimensions, func(n nc.Dimension) bool { return n.Name == name })
		})
	}
	return len(names) == 0
}

func mayHoldFields(v *nc.Variable) bool { return len(v.Dimensions) >= 2 && v.Type.IsNumber() }

func (d *dataset) isLoose(v *nc.Variable) bool {
	_, isSaid := d.settings.Dimensions[v.Name]
	isNamed := roleOfName[strings.ToLower(v.Name)] != noRole || roleOfStandardName[v.Text("standard_name")] != noRole
	switch d.roleOf(v) {
	case roleLat, roleLon:
		return true
	case roleTime, roleRun, roleLead, roleStart, roleMember:
		// Units alone are not enough here, or any date would pass for the time, such as the date of processing.
		return isSaid || isNamed && len(axesOf(v)) <= 1
	default:
		return isSaid
	}
}

// find looks a name up from a variable's group outwards. It returns nil if there is none.
func (d *dataset) find(from *nc.Variable, name string) *nc.Variable {
	for group := "/" + from.Group; ; group = path.Dir(path.Clean(group)) {
		if v := d.byPath[strings.TrimPrefix(path.Join(group, name), "/")]; v != nil || group == "/" {
			return v
		}
	}
}

// axesOf returns a variable's dimensions, without the one along which the letters of a text run.
func axesOf(v *nc.Variable) []nc.Dimension {
	if v.Type == nc.Char && len(v.Dimensions) > 0 {
		return v.Dimensions[:len(v.Dimensions)-1]
	}
	return v.Dimensions
}

// spans reports whether whole has all the dimensions of part.
func spans(whole, part *nc.Variable) bool {
	return !slices.ContainsFunc(axesOf(part), func(d nc.Dimension) bool { return !slices.Contains(axesOf(whole), d) })
}

// data returns the indexes of the variables to ingest: those on a grid that are not coordinates or bounds, narrowed by
// --variables. The part lists the names that --variables could have chosen.
func (d *dataset) data() (picked []int, offer source.Part, _ error) {
	describes := d.describing()
	for i, v := range d.Variables {
		if !mayHoldFields(v) || describes[v] || slices.Contains(d.loose, v) || !d.isOnGrid(v) {
			continue
		}
		// A variable goes by its name in the file, and by those that it is stored under.
		names := []string{v.Group + v.Name, identifier(v.Group + v.Name)}
		if slices.ContainsFunc(d.settings.Variables, func(entry string) bool { return strings.HasPrefix(entry, names[1]+"_") }) {
			if p, err := d.plan(v); err == nil {
				names = append(names, p.variable.FullName())
			}
		}
		chosen := slices.DeleteFunc(slices.Clone(d.settings.Variables), func(entry string) bool { return !slices.Contains(names, entry) })
		offer.Offered, offer.Chosen = append(offer.Offered, names[0]), append(offer.Chosen, chosen...)
		if len(d.settings.Variables) == 0 || len(chosen) > 0 {
			picked = append(picked, i)
		}
	}
	switch {
	case len(offer.Offered) == 0 && len(d.gridFile) > 0:
		return nil, offer, d.errForeignGrid()
	case len(offer.Offered) == 0:
		return nil, offer, fault.Unsupported.Errorf("it has no variable on a grid of latitudes and longitudes (its dimensions are %s). "+
			"If two of them are those, say so with --dimension NAME=lat,NAME=lon; if it is on a mesh, name its grid file with --grid", d.dimensionNames())
	case len(picked) > 1 && d.settings.Variable != "":
		return nil, offer, fault.Invalid.Keyf("--variable", "it names one variable, but the file has %s: pick one with --variables", fault.Alternatives("", offer.Offered))
	}
	return picked, offer, nil
}

func (d *dataset) dimensionNames() string {
	var names []string
	for _, v := range d.Variables {
		for _, dimension := range v.Dimensions {
			names = append(names, dimension.Name)
		}
	}
	slices.Sort(names)
	return cmp.Or(fault.Alternatives("", slices.Compact(names)), "none")
}

func (d *dataset) isOnGrid(v *nc.Variable) bool {
	if _, isOnMesh := d.cells[v]; isOnMesh || d.cellsOf(v) >= 0 {
		return isOnMesh
	}
	found := d.coordinatesOf(v)
	has := func(roles ...role) bool {
		return slices.ContainsFunc(roles, func(r role) bool {
			return found[r] != nil || slices.ContainsFunc(v.Dimensions, func(n nc.Dimension) bool { return d.roleOfDimension(n.Name) == r })
		})
	}
	return has(roleLat, roleY) && has(roleLon, roleX)
}

// coordinatesOf returns a variable's coordinate for each role. It prefers the coordinate of a dimension, then one in the
// attribute coordinates, then one from d.loose.
func (d *dataset) coordinatesOf(v *nc.Variable) map[role]*nc.Variable {
	var named []*nc.Variable
	for _, dimension := range v.Dimensions {
		if c := d.find(v, dimension.Name); c != nil && slices.Equal(axesOf(c), []nc.Dimension{dimension}) {
			named = append(named, c)
		}
	}
	if times := d.find(v, "Times"); d.isWRF && times != nil {
		named = append(named, times)
	}
	for name := range strings.FieldsSeq(v.Text("coordinates")) {
		if c := d.find(v, name); c != nil {
			named = append(named, c)
		}
	}
	found := map[role]*nc.Variable{}
	for i, c := range append(named, d.loose...) {
		r := d.roleFor(v, c)
		isForeign := i >= len(named) && (r == roleLat || r == roleLon) && !strings.HasPrefix(v.Group, c.Group)
		switch first := found[r]; {
		case r == noRole || c == v || isForeign || !spans(v, c):
		case first == nil:
			found[r] = c
		case r == roleTime && c.Name == "valid_time" && first != c && found[roleRun] == nil && d.settings.Dimensions[first.Name] == "":
			found[roleRun], found[roleTime] = first, c
		}
	}
	// The model MPAS keeps its times in xtime.
	if times := d.find(v, "xtime"); found[roleTime] == nil && times != nil && times.Type == nc.Char && spans(v, times) {
		found[roleTime] = times
	}
	return found
}

// roleFor returns the role of the coordinate c for the variable v. cfgrib names v's level in GRIB_typeOfLevel, and
// merging its files adds the scalar levels of other variables, which are ignored.
func (d *dataset) roleFor(v, c *nc.Variable) role {
	r, levelType := d.roleOf(c), v.Text("GRIB_typeOfLevel")
	_, isSingle := singleLevelTypes[levelType]
	switch {
	case levelType == "" || r != noRole && r != roleLevel:
		return r
	case c.Name == levelType && !isSingle:
		return roleLevel
	case len(c.Dimensions) == 0:
		return noRole
	}
	return r
}

// blame names the coordinate that an error is about.
func blame(v *nc.Variable, err error) error {
	if err == nil {
		return nil
	}
	if fault.KindOf(err) == fault.Internal {
		err = unreadable(err)
	}
	return fmt.Errorf("coordinate %s: %w", v.Name, err)
}

func unreadable(err error) error {
	return fault.Invalid.Errorf("netCDF-C cannot read it (%w): it is damaged, or compressed by a filter that this netCDF-C lacks", err)
}
