package web

import (
	"io"
	"net"

	"github.com/gofiber/fiber/v2"
)

// frame sees to the streamed answers that cannot go in chunks. The server would end the answer to a HEAD with the
// blank line that follows the last chunk, and would send chunks to a client of HTTP/1.0.
func frame(c *fiber.Ctx) error {
	err := c.Next()
	response, chunks := c.Response(), c.Request().Header.IsHTTP11()
	isHead := c.Method() == fiber.MethodHead
	if err != nil || !response.IsBodyStream() || response.Header.ContentLength() >= 0 || chunks && !isHead {
		return err
	}
	if !chunks {
		response.Header.Del(fiber.HeaderTransferEncoding)
		response.SetConnectionClose()
	}
	if !isHead {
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
