package web

import (
	_ "embed"
	"sync"

	"github.com/gofiber/fiber/v2"
	"go.yaml.in/yaml/v3"
)

//go:embed openapi.yaml
var openAPISource []byte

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
