package web

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/gofiber/fiber/v2"

	"isotach/access"
	"isotach/fault"
)

// This file decides which requests reach a handler.

// CheckOrigins refuses text that no browser would send as an origin, and that would therefore allow nothing.
func CheckOrigins(origins []string) error {
	for _, origin := range origins {
		if u, err := url.Parse(origin); err != nil || u.Host == "" || origin != strings.ToLower(u.Scheme+"://"+u.Host) || strings.Contains(origin, "*") {
			return fault.Invalid.Errorf("%q is not an origin: give one site in lower case and without a path, such as http://localhost:3000", origin)
		}
	}
	return nil
}

// refuseOtherSites stops what a page of another site makes a browser send. Hiding the answer would not be enough:
// the work would be done, and whether an image loads tells whether a dataset exists.
func (s *server) refuseOtherSites(c *fiber.Ctx) error {
	origin, site := c.Get(fiber.HeaderOrigin), c.Get("Sec-Fetch-Site")
	switch {
	case site == "same-origin", site == "none", site == "" && origin == "":
		return c.Next()
	case site == "" && hostOf(origin) == string(c.Request().Header.Host()): // browsers say the site only over TLS and loopback
		return c.Next()
	case c.Get("Sec-Fetch-Dest") == "document" && c.Method() == fiber.MethodGet: // the user follows a link
		return c.Next()
	case origin == "": // an image, such as a tile
		if page, err := url.Parse(c.Get(fiber.HeaderReferer)); err == nil {
			origin = page.Scheme + "://" + page.Host
		}
	}
	if !slices.Contains(s.Origins, origin) {
		return fault.Forbidden.Errorf("pages of other sites may not use this gateway, unless its operator names them with --allow-origin")
	}
	return c.Next()
}

func hostOf(origin string) string {
	_, host, _ := strings.Cut(origin, "://")
	return host
}

// admit puts the caller into the request's context.
func (s *server) admit(c *fiber.Ctx) error {
	caller, err := s.Gate.Admit(c.Get(fiber.HeaderAuthorization))
	if err != nil {
		return err
	}
	// A page whose own name has been pointed at 127.0.0.1 passes for the gateway's, but has no token. Fiber's
	// Hostname would not do: it believes X-Forwarded-Host, which such a page can set.
	if host := string(c.Request().Header.Host()); s.loopback && caller.Name() == "" && !isLoopback(host) &&
		!slices.ContainsFunc(s.Origins, func(origin string) bool { return hostOf(origin) == host }) {
		return fault.Forbidden.Errorf("this gateway listens on loopback, and answers only if the Host header is localhost, " +
			"a loopback address or the host of an --allow-origin")
	}
	connectionOf(c).call.details.Token = caller.Name()
	c.SetUserContext(access.With(c.UserContext(), caller))
	return c.Next()
}

func isLoopback(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// isAnonymous reports whether the gateway checks callers, and this one has shown no token.
func (s *server) isAnonymous(c *fiber.Ctx) bool {
	return s.Gate != nil && access.CallerOf(c.UserContext()).Name() == ""
}

// login makes a browser ask for a token where it could do without one. It then sends it with every request.
func (s *server) login(c *fiber.Ctx) error {
	if s.isAnonymous(c) {
		return fault.Unauthenticated.Errorf("give a token as the password, with any user name")
	}
	return c.Redirect("./", fiber.StatusSeeOther)
}
