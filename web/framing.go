package web

import (
	"io"
	"net"

	"github.com/gofiber/fiber/v2"
)

// avoidChunks sends a streamed answer to a client of HTTP/1.0, which cannot read the chunks that fasthttp would send it.
func avoidChunks(c *fiber.Ctx) error {
	err := c.Next()
	response := c.Response()
	if err != nil || c.Request().Header.IsHTTP11() || !response.IsBodyStream() || response.Header.ContentLength() >= 0 {
		return err
	}
	response.Header.Del(fiber.HeaderTransferEncoding)
	response.SetConnectionClose()
	if c.Method() != fiber.MethodHead {
		connectionOf(c).sendAndClose(response.Header.Header(), response.BodyStream())
	}
	return response.CloseBodyStream()
}

// sendAndClose sends an answer whose end is that of the connection. A failure resets the connection, which is the
// only way to tell the client that it has less than the whole.
func (c *connection) sendAndClose(header []byte, body io.Reader) {
	_, err := c.Write(header)
	if err == nil {
		_, err = io.Copy(c, body)
	}
	if tcp, ok := c.socket.(*net.TCPConn); ok && err != nil {
		_ = tcp.SetLinger(0) // it fails if the client has gone
		tcp.Close()
	}
	c.Conn.Close()
}
