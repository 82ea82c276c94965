package edr

import (
	"slices"

	"github.com/gofiber/fiber/v2"
)

// meanings explains every parameter of a path or a query.
var meanings = map[string]string{
	"collectionId":   "A dataset and a vertical axis, such as gfs.surface or gfs.isobaric.",
	"instanceId":     "The time of a run, such as 2027-01-31T12:00:00Z.",
	"coords":         "Well-known text, longitude first.",
	"bbox":           "West, south, east, north; or west, south, lowest z, east, north, highest z.",
	"within":         "The radius.",
	"within-units":   "km (the default), m, mi or nmi.",
	"parameter-name": "Keys of parameter_names, separated by commas. The default is all.",
	"datetime":       "A time, a range such as a/b, ../b or a/.., or several with commas. The default is all.",
	"z":              "A level, several with commas, a range such as 500/850, or R3/500/100 for three from 500 in steps of 100. The default is all.",
	"member":         "Members of an ensemble, written like z. The default is all.",
	"period":         "The span wanted of sums, means and extremes, such as 6h. The default is as stored.",
	"interpolation":  "bilinear (the default) or nearest.",
	"crs":            "CRS84, the only one.",
	"f":              "CoverageJSON, the only format.",
}

func openAPI(root string) object {
	const collectionPath = "/collections/{collectionId}"
	const instancePath = collectionPath + "/instances/{instanceId}"
	inCollection := []object{parameter("path", "collectionId", true)}
	inInstance := []object{inCollection[0], parameter("path", "instanceId", true)}
	const plain = fiber.MIMEApplicationJSON
	paths := object{
		"/":                           operation("The landing page", plain, nil),
		"/api":                        operation("This document", openAPIType, nil),
		"/conformance":                operation("The conformance classes", plain, nil),
		"/collections":                operation("All collections", plain, nil),
		collectionPath:                operation("A collection, as its latest run has it", plain, inCollection),
		collectionPath + "/instances": operation("The runs of a forecast", plain, inCollection),
		instancePath:                  operation("One run", plain, inInstance),
	}
	for _, kind := range queryKinds {
		inQuery := each(kind.keys(), func(key string) object { return parameter("query", key, slices.Contains(kind.required, key)) })
		paths[collectionPath+"/"+kind.name] = operation(kind.summary, coverageType, slices.Concat(inCollection, inQuery))
		paths[instancePath+"/"+kind.name] = operation(kind.summary+", in one run", coverageType, slices.Concat(inInstance, inQuery))
	}
	text := object{"type": "string"}
	return object{
		"openapi": "3.0.3",
		"info":    object{"title": "Isotach: OGC API - Environmental Data Retrieval", "version": "1.1"},
		"servers": []object{{"url": root}},
		"paths":   paths,
		"components": object{"schemas": object{"exception": object{
			"type": "object", "required": []string{"code", "description"}, "properties": object{"code": text, "description": text},
		}}},
	}
}

func parameter(in, name string, required bool) object {
	described := object{"name": name, "in": in, "required": required, "description": meanings[name], "schema": object{"type": "string"}}
	if in == "query" {
		described["style"], described["explode"] = "form", false
	}
	return described
}

func operation(summary, mediaType string, parameters []object) object {
	failure := func(description string) object {
		schema := object{"$ref": "#/components/schemas/exception"}
		return object{"description": description, "content": object{fiber.MIMEApplicationJSON: object{"schema": schema}}}
	}
	responses := object{
		"200":     object{"description": summary, "content": object{mediaType: object{"schema": object{"type": "object"}}}},
		"400":     failure("A parameter is missing or wrong"),
		"404":     failure("There is no such collection or instance"),
		"default": failure("The server or its store failed"),
	}
	if mediaType == coverageType {
		responses["204"] = object{"description": "No data matches"}
		responses["413"] = failure("The answer would be too large; the description says how to get it")
	}
	return object{"get": object{"summary": summary, "parameters": append([]object{}, parameters...), "responses": responses}}
}
