openapi: 3.1.0
info:
  title: Isotach
  version: "1"
  description: Reads gridded weather data. The keys of a request mean the same as in Python, Flight and the command line.

components:
  schemas:
    Failure:
      type: object
      required: [error, kind]
      properties:
        error: {type: string}
        kind: {enum: [invalid, not_found, conflict, expired, too_large, no_space, corrupt, unsupported, unavailable, canceled, unauthenticated, forbidden, internal]}
        key: {type: string, description: The key or parameter at fault.}
    Rows: {type: array, items: {type: object}}
    Array:
      type: object
      required: [snapshot, shape, columns]
      properties:
        snapshot: {type: array, items: {type: integer}}
        shape: {type: array, items: {type: integer}}
        dims: {type: array, items: {type: string}}
        attrs: {type: object}
        coords:
          type: object
          description: Times and durations are seconds.
          additionalProperties: {type: object, required: [dims, type, values]}
        columns:
          type: array
          items:
            type: object
            required: [name]
            properties:
              name: {type: string}
              units: {type: string}
              values: {type: array, description: In row-major order., items: {type: [number, "null"]}}
    Position:
      type: [object, "null"]
      required: [variable, run, lead_hours, valid_time, level, member]
      properties:
        variable: {type: string}
        run: &moment {type: string, format: date-time}
        lead_hours: {type: number}
        valid_time: *moment
        level: {type: [string, "null"]}
        member: {type: [integer, "null"]}
    Request:
      type: object
      required: [variables]
      additionalProperties: false
      examples: [{variables: t2m, points: [[30.6, 114.3]], ensemble: [mean, q90]}]
      properties:
        dataset: &names {type: [string, array], items: {type: string}}
        variables: {type: [string, array, object], items: {type: string}, additionalProperties: {type: string}}
        units: {type: [string, object], additionalProperties: {type: string}}
        run: &selector
          type: [string, number, array, object]
          items: &text {type: [string, number]}
          properties: {from: *text, to: *text}
          additionalProperties: false
        as_of: {type: string}
        member: *selector
        level: *selector
        vertical: {enum: [pressure, height, altitude]}
        lead: *selector
        time: *selector
        period: *text
        box: {type: array, items: {type: number}, minItems: 4, maxItems: 4}
        stride: {type: integer}
        window: {type: array, items: {type: integer}, minItems: 4, maxItems: 4}
        grid: {type: [number, string, object]}
        points: {type: [array, object], items: {type: array, items: {type: number}, minItems: 2, maxItems: 2}}
        interpolation: {enum: [bilinear, nearest, conservative, land, sea]}
        mask: {type: string}
        trajectory: {type: object}
        areas: {type: [string, array, object]}
        reduce: {enum: [mean, sum, min, max, none]}
        weights: {type: [string, object], properties: {field: {type: string}, per: {enum: [area, cell]}}, additionalProperties: false}
        weight: *text
        min_coverage: {type: number, minimum: 0, maximum: 1}
        winds: {enum: [earth, grid]}
        neighbourhood: {type: string}
        step: *text
        over: {type: [string, array, object], items: {type: string}, additionalProperties: *names}
        label: {enum: [date]}
        climatology: {type: [string, array, object], items: {type: string}, properties: {by: *names, statistics: *names, window: *text}, additionalProperties: false}
        timezone: {type: string}
        offset: *text
        rolling: {type: boolean}
        ensemble: *names
        min_members: {type: integer}
        pool: *names
        inputs: {type: object, additionalProperties: {type: [string, object]}}
        then: {type: object}
        verify: {type: object, properties: {against: {type: [string, object]}, observations: {type: object}, units: {type: [string, object]}, scores: *names,
          by: *names, neighbourhood: {type: string}, normal: {type: [string, object]}}}
        shape: {enum: [table, array, values, coordinates]}
        layout: {enum: [map, series]}
        snapshot: {type: [integer, string, array], items: {type: [integer, string]}}
        part: {type: object, properties: {index: {type: integer}, of: {type: integer}}}
        only: {type: string}
  parameters:
    name: &name {name: name, in: path, required: true, example: demo, schema: {type: string}, description: The dataset.}
    download: &download {name: download, in: query, schema: {type: boolean}, description: Has a browser save the answer.}
  responses:
    Failure: &failure
      description: What was wrong, and what exists instead.
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}

paths:
  /healthz:
    get:
      summary: Says that the gateway is running
      responses: {"200": {description: It is., content: {text/plain: {}}}, default: *failure}
  /readyz:
    get:
      summary: Says whether the gateway can answer requests
      responses: {"200": {description: It can., content: {text/plain: {}}}, default: *failure}
  /metrics:
    get:
      summary: Counters and timings for Prometheus
      responses: {"200": {description: Its text format., content: {text/plain: {}}}, default: *failure}
  /login:
    get:
      summary: Has a browser ask for a token, and then leads to the viewer
      responses: {"303": {description: To the viewer.}, default: *failure}

  /v1:
    get:
      summary: The gateway's own ports, and who it takes the caller for
      responses:
        "200":
          description: "`token` is the name of the caller's token. `anonymous` is true for a caller who sees only what is public."
          content:
            application/json:
              schema: {properties: {flight_port: {type: integer}, http_port: {type: integer}, tls: {type: boolean}, anonymous: {type: boolean}, token: {type: string}}}
        default: *failure
  /v1/datasets:
    get:
      summary: The datasets
      parameters: [&listFormat {name: format, in: query, schema: {enum: [json, csv, arrow]}}, *download]
      responses: &table
        "200":
          description: A table.
          content: {application/json: {schema: {$ref: "#/components/schemas/Rows"}}, text/csv: {}, application/vnd.apache.arrow.stream: {}}
        default: *failure
  /v1/datasets/{name}:
    get:
      summary: One dataset
      parameters: [*name]
      responses: &row {"200": {description: Its row., content: {application/json: {schema: {type: object}}}}, default: *failure}
  /v1/datasets/{name}/latest:
    get: {summary: "The newest sealed run, or the newest if none is sealed", parameters: [*name], responses: *row}
  /v1/datasets/{name}/runs:
    get:
      summary: The runs, with their state and gaps
      parameters: &listing
        - *name
        - {name: run, in: query, schema: {type: string}, description: "A time, `a..b`, `latest` or `newest`; or `static`, for the fields without a time."}
        - {name: variable, in: query, schema: {type: string}}
        - *listFormat
        - *download
      responses: *table
  /v1/datasets/{name}/variables:
    get: {summary: The variables, parameters: *listing, responses: *table}
  /v1/datasets/{name}/tags:
    get: {summary: The tags, parameters: [*name, *listFormat, *download], responses: *table}
  /v1/datasets/{name}/fields:
    get: {summary: Every stored field, parameters: *listing, responses: *table}
  /v1/datasets/{name}/neighbours:
    get:
      summary: The nearest stored fields in lead, run and level
      parameters:
        - *name
        - {name: variable, in: query, example: t2m, schema: {type: string}}
        - {name: run, in: query, schema: {type: string, default: latest}}
        - {name: lead, in: query, schema: {type: string}, description: By default the first.}
        - {name: level, in: query, schema: {type: string}, description: By default the lowest.}
        - {name: member, in: query, schema: {type: integer}, description: By default any.}
      responses:
        "200":
          description: The field and its neighbours, which are null where there is none.
          content:
            application/json:
              schema:
                type: object
                required: [field, earlier_lead, later_lead, earlier_run, later_run, up, down]
                additionalProperties: {$ref: "#/components/schemas/Position"}
        default: *failure

  /v1/datasets/{name}/read:
    get:
      summary: Answers a request
      parameters:
        - *name
        - &format {name: format, in: query, schema: {enum: [json, csv, arrow, parquet]}}
        - *download
        - &variables {name: variables, in: query, required: true, example: t2m, schema: {type: string}, description: "Names, `*`, or `name=expression`."}
        - &units {name: units, in: query, schema: {type: string}, description: "One unit, or `name=unit` for each."}
        - &run {name: run, in: query, schema: {type: string}, description: "`latest`, `newest`, `all`, `best`, or times."}
        - &as_of {name: as_of, in: query, schema: {type: string}, description: "A time, or one relative to each valid time."}
        - &member {name: member, in: query, schema: {type: string}, description: "One, a list, or `a..b`."}
        - &level {name: level, in: query, schema: {type: string}, description: "One, a list, or `a..b`. Pressure is in hPa."}
        - &vertical {name: vertical, in: query, schema: {type: string}, description: "Interpolate to `level` in `pressure`, `height` or `altitude`."}
        - &lead {name: lead, in: query, schema: {type: string}, description: "One such as `72h`, a list, or `a..b`."}
        - &time {name: time, in: query, schema: {type: string}, description: "Valid times. One, a list, or `a..b`."}
        - &period {name: period, in: query, schema: {type: string}, description: "The span wanted of a sum, mean or extreme, such as `6h`."}
        - &interpolation {name: interpolation, in: query, schema: {type: string}, description: "`bilinear` or `nearest`; `conservative` for `grid`; `land` or `sea` for points, with `mask`."}
        - &trajectory {name: trajectory, in: query, schema: {type: string}, description: "JSON with the columns `lat`, `lon`, `time` and perhaps `level`."}
        - &mask {name: mask, in: query, schema: {type: string}, description: "The field that tells land from sea."}
        - &winds {name: winds, in: query, schema: {type: string}, description: "`earth` or `grid`."}
        - &neighbourhood {name: neighbourhood, in: query, schema: {type: string}, description: "`max`, `min` or `mean` of the cells within a distance, such as `25km:max`."}
        - &over {name: over, in: query, schema: {type: string}, description: "Statistics over spans of time, such as `24h:max` or `t2m=1d:min,tp=1d:sum`."}
        - &step {name: step, in: query, schema: {type: string}, description: "Interpolate to every such time, such as `1h`."}
        - &label {name: label, in: query, schema: {type: string}, description: "`date` adds the local date of each span of whole days."}
        - &climatology {name: climatology, in: query, schema: {type: string}, description: "Groups such as `month,hour`, or JSON with `by`, `statistics` and `window`."}
        - &timezone {name: timezone, in: query, schema: {type: string}, description: "The zone in which days start."}
        - &offset {name: offset, in: query, schema: {type: string}, description: "How long after midnight spans start."}
        - &rolling {name: rolling, in: query, schema: {type: boolean}, description: "A span ends at every time."}
        - &ensemble {name: ensemble, in: query, schema: {type: string}, description: "Statistics across members, such as `mean,q90,p>25`."}
        - &min_members {name: min_members, in: query, schema: {type: integer}, description: "The fewest members that make a statistic."}
        - &pool {name: pool, in: query, schema: {type: string}, description: "`run`, `dataset` or both: they count as further members."}
        - &inputs {name: inputs, in: query, schema: {type: string}, description: "JSON that names other requests, whose variables are written like `name.t2m`."}
        - &then {name: then, in: query, schema: {type: string}, description: "A request in JSON that goes on from the result of this one."}
        - &layout {name: layout, in: query, schema: {type: string}, description: "`map` or `series`."}
        - &snapshot {name: snapshot, in: query, schema: {type: string}, description: "The commit or the tag to read of each dataset."}
        - &dataset {name: dataset, in: query, schema: {type: string}, description: "Further datasets to compare."}
        - &only {name: only, in: query, schema: {type: string}, description: "One of several datasets, in the units of the first."}
        - &box {name: box, in: query, schema: {type: string}, description: "`west,south,east,north`."}
        - &stride {name: stride, in: query, schema: {type: integer}, description: "Take every nth row and column."}
        - &window {name: window, in: query, schema: {type: string}, description: "Rows and columns: `top,left,bottom,right`."}
        - &grid {name: grid, in: query, schema: {type: string}, description: "Regrid to a step in degrees, `regular`, a dataset's grid, or JSON."}
        - &points {name: points, in: query, schema: {type: string}, description: "`lat,lon`, `stations:DATASET`, or JSON. Repeat it for more."}
        - &areas {name: areas, in: query, schema: {type: string}, description: "WKT or GeoJSON."}
        - &reduce {name: reduce, in: query, schema: {type: string}, description: "`mean`, `sum`, `min` or `max` over each area or group."}
        - &weights {name: weights, in: query, schema: {type: string}, description: "A field that weighs the cells of areas. `:cell` after it says that it holds counts."}
        - &weight {name: weight, in: query, schema: {type: string}, description: "The points' column of weights, or 1 to count all alike."}
        - &min_coverage {name: min_coverage, in: query, schema: {type: number, default: 0.5}, description: "The share of an area that must lie on the grid."}
        - &verify {name: verify, in: query, schema: {type: string}, description: "JSON that asks for scores."}
        - &against {name: against, in: query, schema: {type: string}, description: "The analysis or the stations to verify against."}
        - &scores {name: scores, in: query, schema: {type: string}, description: "The scores wanted."}
        - &shape {name: shape, in: query, schema: {type: string}, description: "`table`, `array`, `values` or `coordinates`."}
        - &part {name: part, in: query, schema: {type: string}, description: "JSON with `index` and `of`."}
      responses: &result
        "200":
          description: A table, or an array if `shape` asks for one.
          content:
            application/json: {schema: {oneOf: [{$ref: "#/components/schemas/Rows"}, {$ref: "#/components/schemas/Array"}]}}
            text/csv: {}
            application/vnd.apache.arrow.stream: {}
            application/vnd.apache.parquet: {}
        default: *failure
    post:
      summary: Answers a request in JSON
      parameters: [*name, *format, *download]
      requestBody: &request {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}}
      responses: *result
  /v1/datasets/{name}/axes:
    get:
      summary: Describes a request's array without reading it
      parameters: [
        *name, *variables, *units, *run, *as_of, *member, *level, *vertical, *lead, *time, *period, *interpolation, *winds, *neighbourhood, *over,
        *step, *label, *climatology,
        *timezone, *offset, *rolling, *ensemble, *min_members, *pool, *inputs, *then, *layout, *snapshot, *dataset, *only, *box, *stride, *window, *grid,
        *points, *trajectory, *mask, *areas, *reduce, *weights, *weight, *min_coverage, *verify, *against, *scores, *shape, *part]
      responses: &axes
        "200": {description: An array without values., content: {application/json: {schema: {$ref: "#/components/schemas/Array"}}}}
        default: *failure
    post: {summary: The same for a request in JSON, parameters: [*name], requestBody: *request, responses: *axes}

  /v1/datasets/{name}/tiles/{z}/{x}/{y}.png:
    parameters:
      - {name: z, in: path, required: true, example: 0, schema: {type: integer, minimum: 0, maximum: 24}}
      - {name: x, in: path, required: true, example: 0, schema: {type: integer, minimum: 0}}
      - {name: "y", in: path, required: true, example: 0, schema: {type: integer, minimum: 0}}
    get:
      summary: A tile in Web Mercator of a request that is one map
      parameters: &layer [
        *name, *variables, *units, *run, *as_of, *member, *level, *vertical, *lead, *time, *period, *interpolation, *winds, *neighbourhood, *over,
        *step, *label, *climatology,
        *timezone, *offset, *rolling, *ensemble, *min_members, *pool, *inputs, *then, *layout, *snapshot, *dataset, *only,
        {name: palette, in: query, schema: {enum: [direction, diverging, moisture, probability, radar, rain, spread, temperature, viridis, wind]}},
        {name: min, in: query, schema: {type: number}},
        {name: max, in: query, schema: {type: number}}]
      responses: {"200": {description: 256 by 256 pixels., content: {image/png: {}}}, default: *failure}
  /v1/datasets/{name}/legend:
    get:
      summary: The colours of those tiles
      parameters: *layer
      responses:
        "200":
          description: Stops ascend, and are evenly spaced in colour.
          content:
            application/json:
              schema:
                type: object
                required: [column, units, long_name, palette, stops, discrete]
                properties:
                  stops: {type: array, items: {properties: {value: {type: number}, color: {type: string, pattern: "^#[0-9a-f]{8}$"}}}}
        default: *failure

  /v1/datasets/{name}/elements:
    get:
      summary: What a dataset's stations report
      parameters: [&stations {name: name, in: path, required: true, example: synop, schema: {type: string}, description: A dataset of stations.}]
      responses:
        "200": {description: The elements, content: {application/json: {schema: {type: object, required: [levels, elements]}}}}
        default: *failure
  /v1/datasets/{name}/stations:
    get:
      summary: Station reports
      parameters:
        - *stations
        - *format
        - *download
        - {name: elements, in: query, schema: {type: string}, description: Names. By default all.}
        - {name: time, in: query, schema: {type: string, default: latest}, description: "`latest`, `all`, one, a list, or `a..b`."}
        - {name: id, in: query, schema: {type: string}, description: One station or a list.}
        - {name: level, in: query, schema: {type: string}, description: "One, a list, or `a..b`."}
        - *box
        - *areas
        - {name: near, in: query, schema: {type: string}, description: "`lat,lon`: the nearest station."}
        - {name: count, in: query, schema: {type: integer}, description: So many of the nearest.}
        - {name: radius, in: query, schema: {type: number}, description: All within so many km.}
        - &known {name: as_of, in: query, schema: {type: string}, description: Only what was available by this time.}
        - *snapshot
      responses: *result
    post:
      summary: The same for keys in JSON
      parameters: [*stations, *format, *download]
      requestBody: {required: true, content: {application/json: {schema: {type: object, examples: [{id: ["01009"], time: all}]}}}}
      responses: *result
  /v1/datasets/{name}/files:
    get:
      summary: Lists stored files
      parameters:
        - &files {name: name, in: path, required: true, example: radar, schema: {type: string}, description: A dataset of files.}
        - *format
        - *download
        - &path {name: path, in: query, schema: {type: string}, description: "A path, or its first parts."}
        - &fileTime {name: time, in: query, schema: {type: string}, description: "`latest` or a time; in a list also several, or `a..b`."}
        - &before {name: before, in: query, schema: {type: string}, description: The last file before this time.}
        - &after {name: after, in: query, schema: {type: string}, description: The first file after this time.}
        - *known
        - *snapshot
      responses: *result
  /v1/datasets/{name}/file:
    get:
      summary: One stored file, by default the latest
      parameters: [*files, *path, *fileTime, *before, *after, *known, *snapshot]
      responses:
        "200": {description: Its bytes., content: {application/octet-stream: {}}}
        "206": {description: The range that was asked for., content: {application/octet-stream: {}}}
        default: *failure

  /zarr/{name}/zarr.json:
    get:
      summary: A dataset as a read-only Zarr 3 group
      description: >-
        Give a client the address up to the name. Options follow it as further segments, as in `/zarr/demo/chunks=series/run=latest`:
        `chunks` is `maps` or `series`, `codec` is `bytes` or `zstd`, and `variables`, `units`, `run`, `member`, `level`, `lead`, `time`,
        `period`, `box`, `grid`, `winds`, `ensemble`, `min_members` and `snapshot` are as in a request.
      parameters: [*name]
      responses: {"200": {description: "The group, with consolidated metadata.", content: {application/json: {}}}, default: *failure}

  /v1/datasets/{name}/events:
    get:
      summary: What commits do to runs, without end
      parameters: [*name, {name: after, in: query, schema: {type: integer, minimum: 0}, description: A commit. By default the newest.}]
      responses: {"200": {description: Server-sent events., content: {text/event-stream: {}}}, default: *failure}
