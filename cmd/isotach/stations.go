package main

import (
	"context"

	"isotach"
	"isotach/internal/render"
	"isotach/query/places"
	"isotach/query/request"
)

func init() { register("stations", "Read station reports, by time, id or place.", &stationsCommand{}) }

type stationsCommand struct {
	target
	Dataset   string        `required:"" placeholder:"NAME" help:"A dataset of stations."`
	Elements  values        `placeholder:"LIST" help:"The elements wanted. The default is all."`
	Time      values        `placeholder:"TIME" help:"latest (the default), all, a time, a list or a range FROM..TO."`
	AsOf      values        `placeholder:"TIME" help:"See only the reports that were available by then."`
	ID        values        `placeholder:"LIST" help:"Stations by their ids."`
	Level     values        `placeholder:"LEVEL" help:"A level of soundings, a list or a range."`
	Box       values        `placeholder:"W,S,E,N" help:"The stations within these bounds."`
	Areas     values        `xor:"areas" placeholder:"WKT" help:"The stations in a polygon, as WKT or GeoJSON."`
	AreasFile string        `xor:"areas" placeholder:"FILE" help:"Polygons from GeoJSON or WKT."`
	Near      values        `placeholder:"LAT,LON" help:"The station nearest to a place, with its distance."`
	Count     values        `placeholder:"N" help:"With --near: so many stations."`
	Radius    values        `placeholder:"KM" help:"With --near: all stations within this distance."`
	Snapshot  values        `placeholder:"N|TAG" help:"Read the dataset as of this commit or tag."`
	Format    render.Format `enum:",table,csv,json,arrow" default:"" placeholder:"FORMAT" help:"table, csv, json or arrow. The default is a table on a terminal, else CSV."`
}

func (*stationsCommand) Help() string {
	return `Reports are stored by isotach ingest, from CSV or MICAPS files.

Examples:

  isotach stations --store data --dataset synop --box 110,25,120,35
  isotach stations --store data --dataset synop --id 01009 --time 2026-01-01..2026-12-31 --elements t,td
  isotach stations --store data --dataset synop --near 30.6,114.3 --count 5`
}

// setKeys fills a request from the flags that were given.
func setKeys(asked any, flags map[string]values) error {
	keys := map[string][]string{}
	for key, texts := range flags {
		if err := refuseEmpty(key, texts); err != nil {
			return err
		} else if texts != nil {
			keys[key] = texts
		}
	}
	return request.SetKeysFromText(asked, keys)
}

func (c *stationsCommand) Run(ctx context.Context) error {
	out, err := newPrinter(c.Format)
	if err != nil {
		return err
	}
	asked := &request.StationRequest{Dataset: c.Dataset}
	err = setKeys(asked, map[string]values{
		"elements": c.Elements, "time": c.Time, "as_of": c.AsOf, "id": c.ID, "level": c.Level, "box": c.Box, "areas": c.Areas,
		"near": c.Near, "count": c.Count, "radius": c.Radius, "snapshot": c.Snapshot,
	})
	if err == nil && c.AreasFile != "" {
		asked.Areas, err = readFile(c.AreasFile, places.ReadAreas)
	}
	if err != nil {
		return err
	}
	b, err := c.open(ctx, mustExist)
	if err != nil {
		return err
	}
	defer b.Close()
	return out.print(func(to isotach.Receiver) error { return b.Reports(ctx, asked, to) })
}
