// Package viewer embeds the browser application that shows maps and plumes. It reads only the public REST API.
package viewer

import (
	"embed"
	"io/fs"
	"path"
	"strings"

	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/middleware/etag"
)

//go:embed static third_party
var files embed.FS

// policy lets the page load from and talk to its own gateway alone, and bars text from becoming script or style.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Mount serves the page at / and its files under /viewer/.
func Mount(router fiber.Router) {
	tag := etag.New(etag.Config{Weak: true})
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		route := "/viewer/" + strings.TrimPrefix(name, "static/")
		if name == "static/index.html" {
			route = "/"
		}
		content, err := files.ReadFile(name)
		router.Get(route, tag, func(c *fiber.Ctx) error { return Send(c, content, path.Ext(name)) })
		return err
	})
	if err != nil {
		panic(err) // embedded files can always be read
	}
}

// Send answers with a file of a page, under the policy that the viewer has.
func Send(c *fiber.Ctx, content []byte, extension string) error {
	c.Set(fiber.HeaderContentSecurityPolicy, policy)
	c.Set(fiber.HeaderXContentTypeOptions, "nosniff")
	c.Set(fiber.HeaderCacheControl, "no-cache")
	return c.Type(extension, "utf-8").Send(content)
}
