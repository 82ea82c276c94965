package web

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"strings"
	"sync"

	"github.com/gofiber/fiber/v2"
	"go.yaml.in/yaml/v3"

	"isotach/web/viewer"
)

var (
	//go:embed openapi.yaml
	openAPISource []byte
	//go:embed openapi.html
	referenceSource string
)

var openAPI = sync.OnceValues(func() (document map[string]any, err error) {
	err = yaml.Unmarshal(openAPISource, &document)
	return document, err
})

func sendOpenAPI(c *fiber.Ctx) error {
	document, err := openAPI()
	if err != nil {
		return err
	}
	return c.JSON(document)
}

// endpoint is what the reference page shows of a path.
type endpoint struct {
	Path       string `yaml:"-"`
	Parameters []parameter
	Get, Post  *struct {
		Summary, Description string
		Parameters           []parameter
	}
}

type parameter struct {
	Name, In, Description string
	Required              bool
	Schema                struct {
		Default any
		Enum    []string
	}
}

// referencePage is the OpenAPI document for people, in the order in which it is written.
var referencePage = sync.OnceValues(func() ([]byte, error) {
	var document struct{ Paths yaml.Node }
	if err := yaml.Unmarshal(openAPISource, &document); err != nil {
		return nil, err
	}
	endpoints := make([]endpoint, len(document.Paths.Content)/2)
	for i := range endpoints {
		endpoints[i].Path = document.Paths.Content[2*i].Value
		if err := document.Paths.Content[2*i+1].Decode(&endpoints[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", endpoints[i].Path, err)
		}
	}
	functions := template.FuncMap{"split": strings.Split, "odd": func(i int) bool { return i%2 == 1 }}
	var page bytes.Buffer
	err := template.Must(template.New("").Funcs(functions).Parse(referenceSource)).Execute(&page, endpoints)
	return page.Bytes(), err
})

func sendReference(c *fiber.Ctx) error {
	page, err := referencePage()
	if err != nil {
		return err
	}
	return viewer.Send(c, page, ".html")
}
