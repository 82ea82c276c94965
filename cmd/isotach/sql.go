package main

import (
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"regexp"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"isotach"
	"isotach/fault"
	"isotach/flight"
	"isotach/flight/server"
	"isotach/flight/sqlclient"
	"isotach/internal/render"
	"isotach/query"
	"isotach/sql"
	"isotach/store"
)

func init() { register("sql", "Run a SELECT statement.", &sqlCommand{}) }

// sqlLimits holds the flags of whatever runs statements.
type sqlLimits struct {
	SQLMemory  string        `name:"sql-memory" default:"1GiB" placeholder:"SIZE" help:"The memory that all SQL statements together may use in DuckDB's worker processes."`
	SQLTimeout time.Duration `name:"sql-timeout" default:"10m" help:"How long a statement may run, unless it only streams rows."`
}

// sqlFlags holds the flags of a gateway's SQL.
type sqlFlags struct {
	NoSQL bool `name:"no-sql" help:"Refuse every SQL statement."`
	sqlLimits
}

// engine returns an engine as the flags describe it. The caller closes it.
func (f *sqlFlags) engine(st *store.Store) (*sql.Engine, error) {
	engine, err := f.sqlLimits.engine(st)
	if err == nil {
		engine.Off = f.NoSQL
	}
	return engine, err
}

// engine returns an engine under these limits. The caller closes it.
func (l *sqlLimits) engine(st *store.Store) (*sql.Engine, error) {
	bytes, err := parseMemory("--sql-memory", l.SQLMemory)
	if err != nil {
		return nil, err
	}
	if l.SQLTimeout <= 0 {
		return nil, fault.Invalid.Errorf("--sql-timeout takes a time above zero, such as 90s or 2h, not %s", l.SQLTimeout)
	}
	return sql.New(st, query.New(st), sql.Options{MemoryBytes: bytes, Timeout: l.SQLTimeout}), nil
}

func parseMemory(flag, text string) (int64, error) {
	const least, most = 16 << 20, 1 << 50
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes < least || bytes > most {
		return 0, fault.Invalid.Errorf("%s takes a size of 16MiB or more, such as 4GiB, not %q", flag, text)
	}
	return int64(bytes), nil
}

type sqlCommand struct {
	target
	Statement string        `arg:"" optional:"" help:"One SELECT, perhaps after EXPLAIN. Without it, standard input is read."`
	Param     parameters    `env:"-" placeholder:"VALUE" help:"The value of the next ? in the statement: a number if it reads as one, and else text."`
	Format    render.Format `enum:",table,csv,json,arrow" default:"" placeholder:"FORMAT" help:"table, csv, json or arrow (an IPC stream). The default is a table on a terminal, else CSV."`
	Limits    sqlLimits     `embed:"" group:"With --store"`
}

func (*sqlCommand) Help() string {
	return `A dataset is a schema, with a table for each vertical axis. The dialect is DuckDB's.

Examples:

  isotach sql --store data 'SHOW TABLES'
  isotach sql --store data 'SELECT valid_time, avg(t2m) FROM demo.surface WHERE lat = ? AND lon = ? GROUP BY 1 ORDER BY 1' --param 31 --param 114
  isotach sql --server grpc://127.0.0.1:8815 < report.sql > report.csv`
}

func (c *sqlCommand) Run(ctx context.Context) error {
	out, err := newPrinter(c.Format)
	if err != nil {
		return err
	}
	text, err := c.text()
	if err != nil {
		return err
	}
	b, err := c.open(ctx, mustExist)
	if err != nil {
		return err
	}
	defer b.Close()
	url, with, options := c.Server, flight.Credentials{}, []grpc.DialOption(nil)
	if local, ok := b.(*isotach.Store); ok {
		engine, err := c.Limits.engine(local.Store)
		if err != nil {
			return err
		}
		defer engine.Close()
		// A gateway in this process, which no other can reach.
		listener := bufconn.Listen(1 << 20)
		front := server.New(local.Store, local.Engine, server.Options{SQL: engine, Log: slog.New(slog.DiscardHandler)})
		go front.Serve(listener) //nolint:errcheck // a listener in memory does not fail
		defer front.Shutdown(ctx)
		url, options = flight.DefaultAddress, append(options, grpc.WithNoProxy(),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	} else if with, err = c.credentials(); err != nil {
		return err
	}
	client, err := sqlclient.Dial(ctx, url, with, options...)
	if err != nil {
		return err
	}
	defer client.Close()
	return out.print(func(to isotach.Receiver) error {
		return client.Query(ctx, text, c.Param.row(), func(reader array.RecordReader) error {
			reader.Retain()
			return isotach.Drain(reader, to)
		})
	})
}

func (c *sqlCommand) text() (string, error) {
	text := c.Statement
	if text == "" && !isTerminal(os.Stdin) {
		const enough = 8 << 20 // for the gateway to refuse it as too long
		read, err := io.ReadAll(transform.NewReader(io.LimitReader(os.Stdin, enough), unicode.BOMOverride(transform.Nop)))
		if err != nil {
			return "", fault.Invalid.Errorf("standard input: %w", err)
		}
		text = string(read)
	}
	switch {
	case text == "":
		return "", fault.Invalid.Errorf("give a statement, as an argument or on standard input")
	case !utf8.ValidString(text):
		return "", fault.Invalid.Errorf("the statement is not text in UTF-8")
	}
	return text, nil
}

var plainNumber = regexp.MustCompile(`^[-+]?[\d.]+([eE][-+]?\d+)?$`)

// parameters are the values of a repeated flag.
type parameters []string

// Decode takes a value whole. Kong's own lists would refuse one that starts with a minus.
func (values *parameters) Decode(parsing *kong.DecodeContext) error {
	var value string
	err := parsing.Scan.PopValueInto("value", &value)
	*values = append(*values, value)
	return err
}

// row returns nil for no values.
func (values parameters) row() arrow.RecordBatch {
	if len(values) == 0 {
		return nil
	}
	fields := make([]arrow.Field, len(values))
	for i, value := range values {
		fields[i] = arrow.Field{Name: strconv.Itoa(i + 1), Type: arrow.BinaryTypes.String}
		if _, err := strconv.ParseInt(value, 10, 64); err == nil {
			fields[i].Type = arrow.PrimitiveTypes.Int64
		} else if _, err := strconv.ParseFloat(value, 64); err == nil && plainNumber.MatchString(value) {
			fields[i].Type = arrow.PrimitiveTypes.Float64
		}
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for i, value := range values {
		if text, ok := builder.Field(i).(*array.StringBuilder); ok {
			text.Append(value)
		} else {
			_ = builder.Field(i).AppendValueFromString(value) // it has been parsed once
		}
	}
	return builder.NewRecordBatch()
}
