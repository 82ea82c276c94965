"""The files and datasets that the manual's examples name, besides the demo. All are small and made up."""

import bz2
import gzip
import json
import shutil
import tarfile
import zipfile

import micaps_files
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from test_ingest import message

import isotach
from bench.icosahedron import Icosahedron, encode

T2M, U10, TP, U, V = 167, 165, 228228, 131, 132  # ecCodes' paramIds
HOURS = pd.date_range("2026-03-20T01", periods=3, freq="h")


def maps(times=HOURS, *, time="time", **units):
    """Global maps of 10 degrees, with a variable for each of the units."""
    coords = {time: times, "lat": np.arange(90.0, -91, -10), "lon": np.arange(0.0, 360, 10)}
    values = np.random.default_rng(0).uniform(270, 290, [len(axis) for axis in coords.values()]).astype(np.float32)
    return xr.Dataset({name: (list(coords), values, {"units": unit}) for name, unit in units.items()}, coords)


def forecast(lead):
    winds = [message(lead, paramId=wind, typeOfLevel="isobaricInhPa", level=at) for wind in (U, V) for at in (850, 500)]
    rain = [message(0, paramId=TP, stepRange=f"0-{lead}")] if lead else []
    return b"".join([message(lead), *winds, *rain])


def member(number):
    return message(productDefinitionTemplateNumber=1, number=number, numberOfForecastsInEnsemble=3)


def write_all(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def write_files(folder):
    mesh = Icosahedron(2, 2)
    lats, lons = mesh.centres
    region = {
        "type": "Feature",
        "id": "north",
        "properties": {},
        "geometry": shapely.box(6, 52, 14, 55).__geo_interface__,
    }
    files = {
        "sites.csv": b"id,lat,lon,capacity_mw\nBerlin,52.5,13.4,20\nMunich,48.1,11.6,50\n",
        "reports.csv": b"id,lat,lon,time,t\n01009,80.65,25.01,2026-03-21,-12.5\n57494,30.6,114.05,2026-03-21,-9999\n",
        "regions.geojson": json.dumps({"type": "FeatureCollection", "features": [region]}).encode(),
        "scan.bin": b"a later scan",
        "Z_RADR_I_Z9010_20270131120600_O_DOR_SA_CAP.bin.bz2": bz2.compress(b"a scan"),
        "downloads/gfs.t00z.pgrb2.0p25.f000": forecast(0),
        "downloads/gfs.t00z.pgrb2.0p25.f006": forecast(6),
        "downloads/f024.grib2": forecast(24),
        "downloads/era5/t2m.grib2": message(),
        "ifs/f000.grib2.bz2": bz2.compress(forecast(0)),
        "control.grib2": message(),
        "perturbed.grib2": member(1) + member(2),
        "icon/t2m.grib2.bz2": bz2.compress(encode(280 + lats / 10, step=24)),
        "CLAT.grib2.bz2": bz2.compress(encode(lats, parameterCategory=191, parameterNumber=1, bitsPerValue=24)),
        "CLON.grib2.bz2": bz2.compress(encode(lons, parameterCategory=191, parameterNumber=2, bitsPerValue=24)),
    } | {
        f"{name}_20270131{hour:02}.grib2": message(paramId=parameter, dataDate=20270131, dataTime=100 * hour)
        for name, parameter in {"t2m": T2M, "u10": U10}.items()
        for hour in (0, 12)
    }
    write_all(folder, files)

    mesh.write_grid(folder / "icon_grid_0026_R03B07_G.nc")
    mesh.write_grid(folder / "mesh.nc")
    sst = xr.Dataset({"sst": (("time", "ncells"), [280 + lats / 10], {"units": "K"})}, {"time": HOURS[:1]})
    sst.to_netcdf(folder / "sst.nc")
    levels = xr.DataArray([850, 500], dims="level", attrs={"units": "hPa"})
    maps(t="K").expand_dims(level=2, axis=1).assign_coords(level=levels).to_netcdf(folder / "downloads/era5.nc")
    maps(time="valid_time", tp="m").to_netcdf(folder / "era5_land.nc")
    maps(t2m="K", tp="m").to_zarr(folder / "era5.zarr", zarr_format=2)
    maps(t2m="K").to_dataframe().reset_index().to_parquet(folder / "cells.parquet")
    (folder / "runs").mkdir()
    maps(T2="K").to_netcdf(folder / "runs/first.nc")


def write_dataset(client, name):
    """era5 has a week of March in two years, and synop one report. Any other name is a coarse copy of the demo."""
    if name == "synop":
        client.write_stations(name, {"time": HOURS[:1], "id": ["01009"], "lat": [80.65], "lon": [25.01], "t": [-12.5]})
    elif name == "era5":
        weeks = [pd.date_range(f"{year}-03-20", f"{year}-03-26", freq="6h") for year in (2020, 2026)]
        client.write(name, maps(weeks[0].append(weeks[1]), t2m="K"))
    else:
        client.read("demo", "t2m", grid=10, member=[0, 1]).save(name)


def write_archives(folder):
    with zipfile.ZipFile(folder / "download.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(folder / "downloads/era5.nc", "data.nc")
    with tarfile.open(folder / "gfs_2027013100.tar.gz", "w:gz") as archive:
        for path in folder.glob("downloads/gfs.*"):
            archive.add(path, path.name)


def write_mrms(folder):
    product = message(centre=161, discipline=209, parameterCategory=6, parameterNumber=37)
    (folder / "MRMS_MultiSensor_QPE_01H_Pass2_00.00_20240131-120000.grib2.gz").write_bytes(gzip.compress(product))


def write_micaps(folder):
    grid = micaps_files.mdfs_grid("ECMWF_HR", "TMP", micaps_files.RUN, 24, micaps_files.noise(0), level=850, units="℃")
    write_all(folder, {"micaps/ECMWF_HR/TMP/850/17030108.024": grid})


def write_netcdf(folder):
    """Files as ERA5, ERA5-Land, WRF and meteva write them. On other pages, downloads/era5 holds GRIB."""
    (folder / "downloads/era5/t2m.grib2").unlink()
    maps(time="valid_time", t2m="K", u10="m s**-1", v10="m s**-1", tp="m").to_netcdf(folder / "downloads/era5/data.nc")
    (folder / "downloads/era5_land").mkdir()
    shutil.copy(folder / "era5_land.nc", folder / "downloads/era5_land")

    axes = "Time", "south_north", "west_east"
    lats, lons = np.meshgrid([50, 50.1, 50.2], [7, 7.1, 7.2, 7.3], indexing="ij")
    wrf = {"XLAT": (axes, [lats]), "XLONG": (axes, [lons]), "Times": ("Time", [b"2026-03-20_03:00:00"])}
    wrf |= {name: (axes, [lats + lons]) for name in ("T2", "U10", "V10")}
    wrf["RAINNC"] = axes, [lons], {"description": "ACCUMULATED TOTAL GRID SCALE PRECIPITATION", "units": "mm"}
    attributes = {"WEST-EAST_GRID_DIMENSION": 5, "SIMULATION_START_DATE": "2026-03-20_00:00:00"}
    xr.Dataset(wrf, attrs=attributes).to_netcdf(folder / "wrfout_d01_2026-03-20_03")

    maps(data0="K").expand_dims(member=["data0"], level=[0], dtime=[24]).to_netcdf(folder / "blend.nc")


def write_store_and_backup(folder):
    """Makes `data` a small store, since each check of the demo would take a second."""
    with isotach.open(folder / "backup") as client:
        client.write("era5", maps(t2m="K"))
    (folder / "data").unlink()
    shutil.copytree(folder / "backup", folder / "data")


# What only one page needs, or needs in another form than the others.
FOR_ONE_PAGE = {
    "archives": write_archives,
    "grib": write_mrms,
    "micaps": write_micaps,
    "netcdf": write_netcdf,
    "reliability": write_store_and_backup,
}
