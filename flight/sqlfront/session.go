package sqlfront

import (
	"context"
	"runtime/debug"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/sql/statement"
	"isotach/store"
)

// newCommands says what drivers ask when they connect. JDBC's metadata fails on a fact that is not given.
func newCommands(st *store.Store, engine statement.Engine) *commands {
	c := &commands{store: st, engine: engine}
	c.Alloc = memory.DefaultAllocator
	version := "unknown"
	if build, ok := debug.ReadBuildInfo(); ok {
		version = build.Main.Version
	}
	for fact, value := range map[flightsql.SqlInfo]any{
		flightsql.SqlInfoFlightSqlServerName:          "Isotach",
		flightsql.SqlInfoFlightSqlServerVersion:       version,
		flightsql.SqlInfoFlightSqlServerArrowVersion:  arrow.PkgVersion,
		flightsql.SqlInfoFlightSqlServerReadOnly:      true,
		flightsql.SqlInfoFlightSqlServerSql:           true,
		flightsql.SqlInfoFlightSqlServerSubstrait:     false,
		flightsql.SqlInfoFlightSqlServerTransaction:   int32(flightsql.SqlTransactionNone),
		flightsql.SqlInfoFlightSqlServerCancel:        false,
		flightsql.SqlInfoFlightSqlServerBulkIngestion: false,
		flightsql.SqlInfoTransactionsSupported:        false,
		flightsql.SqlInfoDefaultTransactionIsolation:  int32(0),
		flightsql.SqlInfoDDLCatalog:                   false,
		flightsql.SqlInfoDDLSchema:                    false,
		flightsql.SqlInfoDDLTable:                     false,
		flightsql.SqlInfoIdentifierQuoteChar:          `"`,
		flightsql.SqlInfoSearchStringEscape:           `\`,
		flightsql.SqlInfoExtraNameChars:               "",
		flightsql.SqlInfoCatalogTerm:                  "catalog",
		flightsql.SqlInfoSchemaTerm:                   "dataset",
		flightsql.SqlInfoCatalogAtStart:               true,
		flightsql.SqlInfoAllTablesAreASelectable:      true,
		flightsql.SqlInfoSupportsColumnAliasing:       true,
		flightsql.SqlInfoKeywords:                     []string{"PIVOT", "QUALIFY", "SUMMARIZE", "UNPIVOT"},
	} {
		_ = c.RegisterSqlInfo(fact, value) // it fails only for other types of value
	}
	return c
}

// There are no sessions, but a driver that is given a catalogue sets it as an option of one.
const catalogOption = "catalog"

func (*commands) SetSessionOptions(_ context.Context, request *flight.SetSessionOptionsRequest) (*flight.SetSessionOptionsResult, error) {
	refusals := map[string]*flight.SetSessionOptionsResultError{}
	for name, value := range request.GetSessionOptions() {
		if name != catalogOption {
			refusals[name] = &flight.SetSessionOptionsResultError{Value: flight.SetSessionOptionsResultErrorInvalidName}
		} else if value.GetStringValue() != statement.Catalog {
			refusals[name] = &flight.SetSessionOptionsResultError{Value: flight.SetSessionOptionsResultErrorInvalidValue}
		}
	}
	return &flight.SetSessionOptionsResult{Errors: refusals}, nil
}

func (*commands) GetSessionOptions(context.Context, *flight.GetSessionOptionsRequest) (*flight.GetSessionOptionsResult, error) {
	options, err := flight.NewSessionOptionValues(map[string]any{catalogOption: statement.Catalog})
	return &flight.GetSessionOptionsResult{SessionOptions: options}, err
}

func (*commands) CloseSession(context.Context, *flight.CloseSessionRequest) (*flight.CloseSessionResult, error) {
	return &flight.CloseSessionResult{Status: flight.CloseSessionResultClosed}, nil
}
