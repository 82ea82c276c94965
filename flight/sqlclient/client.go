// Package sqlclient runs statements on a gateway through ADBC's driver for Flight SQL.
package sqlclient

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"regexp"
	"strings"

	"github.com/apache/arrow-adbc/go/adbc"
	"github.com/apache/arrow-adbc/go/adbc/driver/flightsql"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"isotach/fault"
	"isotach/flight"
	"isotach/flight/transport"
)

// Client is a connection. Its errors have the kinds of package fault.
type Client struct {
	database   adbc.Database
	connection adbc.Connection
}

// Dial connects to the first gateway that answers, of a list such as "grpc://a:8815,b:8815".
func Dial(ctx context.Context, urls string, with flight.Credentials, options ...grpc.DialOption) (c *Client, err error) {
	checked, err := with.Dial(urls)
	if err != nil {
		return nil, err
	}
	defer checked.Close()
	for url := range strings.SplitSeq(urls, ",") {
		if url = strings.TrimSpace(url); !strings.Contains(url, "://") {
			url = "grpc://" + url
		}
		_, secured, _ := with.Target(url) // it has been checked
		if c, err = dial(ctx, url, append(secured, options...)); fault.KindOf(err) != fault.Unavailable {
			return c, err
		}
	}
	return nil, fault.Unavailable.Errorf("no answer from a gateway at %s; is `isotach serve` running there? (%w)", urls, err)
}

func dial(ctx context.Context, url string, options []grpc.DialOption) (c *Client, err error) {
	c = &Client{}
	c.database, err = flightsql.NewDriver(memory.DefaultAllocator).NewDatabaseWithOptionsContext(ctx,
		map[string]string{adbc.OptionKeyURI: url}, append(transport.DialOptions(), options...)...)
	if err != nil {
		return nil, failure(err)
	}
	if logging, ok := c.database.(adbc.DatabaseLogging); ok {
		logging.SetLogger(slog.New(slog.DiscardHandler)) // or it prints each failure as JSON
	}
	if c.connection, err = c.database.Open(ctx); err != nil {
		return nil, errors.Join(failure(err), c.database.Close())
	}
	// Open succeeds whether or not anything answers.
	probe, err := c.connection.GetTableTypes(ctx)
	if err != nil {
		return nil, errors.Join(failure(err), c.Close())
	}
	for probe.Next() {
	}
	probe.Release()
	return c, nil
}

// Close ends the connection.
func (c *Client) Close() error { return errors.Join(c.connection.Close(), c.database.Close()) }

// Query runs a statement, and hands its result to read. Parameters are one row, or nil.
func (c *Client) Query(ctx context.Context, text string, parameters arrow.RecordBatch, read func(array.RecordReader) error) (err error) {
	// The driver does not always say that it was cancelled.
	defer func() { err = cmp.Or(ctx.Err(), failure(err)) }()
	statement, err := c.connection.NewStatement()
	if err != nil {
		return err
	}
	defer statement.Close()
	if err := statement.SetSqlQuery(text); err != nil {
		return err
	}
	if parameters != nil {
		if err := statement.Prepare(ctx); err != nil {
			return err
		}
		if err := statement.Bind(ctx, parameters); err != nil {
			return err
		}
	}
	reader, _, err := statement.ExecuteQuery(ctx)
	if err != nil {
		return err
	}
	defer reader.Release()
	return read(reader)
}

// wrapping is what the driver puts around the message of a gRPC status.
var wrapping = regexp.MustCompile(`(?s)^\[FlightSQL\] (.*?\[isotach:[\w:.]+\]|.*) \(\w+; .*\)$`)

func failure(err error) error {
	if known, ok := errors.AsType[adbc.Error](err); ok && known.VendorCode != 0 {
		return flight.Failure(status.Error(codes.Code(known.VendorCode), wrapping.ReplaceAllString(known.Msg, "$1")))
	}
	return err
}
