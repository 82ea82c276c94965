"""Random requests on real files, which the reference reads for itself with ecCodes."""

import eccodes
import numpy as np
import pytest
from reference import compare
from reference.archive import HOUR, Archive, Field, Variable, moment
from reference.compare import SCALE
from reference.draws import Draw

pytest_plugins = ["reference.fixtures"]
pytestmark = pytest.mark.slow

STATISTICS = {"instant": "instant", "accum": "sum", "avg": "mean", "max": "max"}


def read_grib(name, path, analysis):
    variables, fields, members = {}, [], set()
    with path.open("rb") as file:
        while message := eccodes.codes_grib_new_from_file(file):

            def get(key, kind=None, message=message):
                return eccodes.codes_get(message, key, kind)

            eccodes.codes_set(message, "missingValue", 1e30)
            values = eccodes.codes_get_values(message).astype(np.float32).reshape(get("Nj"), get("Ni"))
            values[values == np.float32(1e30)] = np.nan
            lats = np.sort(eccodes.codes_get_array(message, "distinctLatitudes"))[::-1]
            west, east = (get(f"longitudeOf{end}GridPointInDegrees") for end in ("First", "Last"))
            lons = np.linspace(east - (east - west) % 360, east, get("Ni"))
            variable = get("cfVarName")
            variables[variable] = Variable(get("units"), STATISTICS[get("stepType")])
            member = get("number") if eccodes.codes_is_defined(message, "number") else None
            members.add(member)
            announced = get("totalNumber") if eccodes.codes_is_defined(message, "totalNumber") else 0
            fields.append(
                Field(
                    variable,
                    moment(f"{get('dataDate')}T{get('dataTime'):04}"),
                    get("endStep", int) * HOUR,
                    values[::-1] if get("jScansPositively") else values,
                    (get("endStep", int) - get("startStep", int)) * HOUR,
                    member,
                    float(get("level")) if get("typeOfLevel") == "isobaricInhPa" else None,
                )
            )
            eccodes.codes_release(message)
    for field in fields if len(members) == 1 else ():
        field.member = None
    archive = Archive(name, lats, lons, variables, analysis, announced)
    archive.commit(fields, after=4 * HOUR)
    return archive


@pytest.mark.parametrize(
    "file",
    [
        "timing/ens_ecmwf_gust_50members_3steps.grib1",
        "timing/ens_geps_0p5_2t_21members_f024.grib2",
        "timing/series_era5_2t_uk_744h.grib1",
        "timing/series_gdas_2t_2runs_7steps.grib2",
        "timing/series_marine_10uv_17steps.grib1",
        "timing/aifs_0p25_wave4.grib2",
        "formats/grib1_ll_gust_max_windows.grib1",
    ],
)
def test_real_files(gateways, cli, corpus, dataset, file):
    analysis = "era5" in file
    for layouts, url in gateways.stores.items():
        flags = ["--layouts", layouts, "--published", "4h", *["--analysis"] * analysis]
        cli("ingest", "--server", url, "--dataset", dataset, *flags, corpus / file)
    gateways.main.seal(dataset)
    archive = gateways.archives[dataset] = read_grib(dataset, corpus / file, analysis)
    requests = [Draw(archive, f"{file} {seed}").request() for seed in range(10 * SCALE)]
    compare.check_many(gateways, requests, least=0.4)
