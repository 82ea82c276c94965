package zarr

import (
	"strings"

	"isotach/query/request"
)

// This file describes arrays in the words of the CF conventions.

const gridMapping = "crs"

var geographic = object{
	"grid_mapping_name": "latitude_longitude", "semi_major_axis": 6378137.0, "inverse_flattening": 298.257223563, "longitude_of_prime_meridian": 0.0,
	"crs_wkt": `GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],` +
		`UNIT["degree",0.0174532925199433],AXIS["Latitude",NORTH],AXIS["Longitude",EAST],AUTHORITY["EPSG","4326"]]`,
}

var standardNames = map[string]string{
	"run": "forecast_reference_time", "lead": "forecast_period", "valid_time": "time", "member": "realization", "lat": "latitude", "lon": "longitude",
}

func describeCoordinate(name string, c request.Coordinate) object {
	attributes := object{}
	if standard := standardNames[name]; standard != "" {
		attributes["standard_name"] = standard
	}
	switch {
	case c.Type == "time":
		attributes["units"], attributes["calendar"] = "seconds since 1970-01-01", "proleptic_gregorian"
	case c.Type == "duration": // xarray decodes a duration only if it has this dtype
		attributes["units"], attributes["dtype"] = "seconds", "timedelta64[s]"
	case c.Units != "":
		attributes["units"] = c.Units
	}
	return attributes
}

func describeColumn(about map[string]string) object {
	attributes := object{}
	for key, value := range about {
		if !strings.HasPrefix(key, "isotach:") {
			attributes[key] = value
		}
	}
	if units := about[request.UdunitsKey]; units != "" {
		attributes["units"] = units
	}
	return attributes
}
