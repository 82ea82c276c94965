package sqlfront

import (
	"runtime/debug"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	fs "github.com/apache/arrow-go/v18/arrow/flight/flightsql"
)

// facts is what drivers ask about a server. Each getter of JDBC's metadata fails unless its fact is here.
func facts() map[fs.SqlInfo]any {
	version := "unknown"
	if build, ok := debug.ReadBuildInfo(); ok {
		version = build.Main.Version
	}
	// An int32 is a set of bits, as FlightSql.proto numbers them.
	all := map[fs.SqlInfo]any{
		fs.SqlInfoFlightSqlServerName:                                 "Isotach",
		fs.SqlInfoFlightSqlServerVersion:                              version,
		fs.SqlInfoFlightSqlServerArrowVersion:                         arrow.PkgVersion,
		fs.SqlInfoFlightSqlServerTransaction:                          int32(fs.SqlTransactionNone),
		fs.SqlInfoDefaultTransactionIsolation:                         int64(0),
		fs.SqlInfoIdentifierQuoteChar:                                 `"`,
		fs.SqlInfoSearchStringEscape:                                  `\`,
		fs.SqlInfoExtraNameChars:                                      "",
		fs.SqlInfoCatalogTerm:                                         "catalog",
		fs.SqlInfoSchemaTerm:                                          "dataset",
		fs.SqlInfoKeywords:                                            []string{"PIVOT", "QUALIFY", "SUMMARIZE", "UNPIVOT"},
		fs.SqlInfoSupportsConvert:                                     map[int32][]int32{},
		fs.SqlInfoSupportedGroupBy:                                    int32(0b11),
		fs.SqlInfoOuterJoinsSupportLevel:                              int32(0b110),
		fs.SqlInfoSupportedSubqueries:                                 int32(0b1111),
		fs.SqlInfoSupportedUnions:                                     int32(0b11),
		fs.SqlInfoSupportedGrammar:                                    int32(0), // even ODBC's minimum grammar has writes
		fs.SqlInfoANSI92SupportedLevel:                                int32(0),
		fs.SqlInfoSchemasSupportedActions:                             int32(0),
		fs.SqlInfoCatalogsSupportedActions:                            int32(0),
		fs.SqlInfoSupportedPositionedCommands:                         int32(0),
		fs.SqlInfoProcedureTerm:                                       "procedure",
		fs.SqlInfoNumericFunctions:                                    strings.Fields("abs acos asin atan atan2 ceiling cos cot degrees exp floor log10 mod pi power radians round sign sin sqrt tan"),
		fs.SqlInfoStringFunctions:                                     strings.Fields("ascii concat lcase left length ltrim repeat replace right rtrim substring ucase"),
		fs.SqlInfoSystemFunctions:                                     []string{"ifnull"},
		fs.SqlInfoDateTimeFunctions:                                   strings.Fields("dayname dayofmonth dayofyear hour minute month monthname now quarter second week year"),
		fs.SqlInfoSupportedResultSetTypes:                             int32(0b10), // forward only
		fs.SqlInfoSupportedTransactionsIsolationlevels:                int32(0b1),  // none
		fs.SqlInfoSupportedConcurrenciesForResultSetForwardOnly:       int32(0b10), // read only
		fs.SqlInfoSupportedConcurrenciesForResultSetUnspecified:       int32(0),
		fs.SqlInfoSupportedConcurrenciesForResultSetScrollSensitive:   int32(0),
		fs.SqlInfoSupportedConcurrenciesForResultSetScrollInsensitive: int32(0),
		// These three are values of enumerations.
		fs.SqlInfoIdentifierCase:       int32(fs.SqlCaseSensitivityCaseInsensitive),
		fs.SqlInfoQuotedIdentifierCase: int32(fs.SqlCaseSensitivityCaseInsensitive),
		fs.SqlInfoNullOrdering:         int32(fs.SqlNullOrderingSortAtEnd),
	}
	for fact := fs.SqlInfoMaxBinaryLiteralLen; fact <= fs.SqlInfoMaxUsernameLen; fact++ {
		all[fact] = int64(0) // no limit, or none that is known
	}
	for truth, listed := range map[bool][]fs.SqlInfo{
		true: {
			fs.SqlInfoFlightSqlServerReadOnly, fs.SqlInfoFlightSqlServerSql, fs.SqlInfoCatalogAtStart, fs.SqlInfoAllTablesAreASelectable,
			fs.SqlInfoSupportsColumnAliasing, fs.SqlInfoNullPlusNullIsNull, fs.SqlInfoSupportsTableCorrelationNames,
			fs.SqlInfoSupportsExpressionsInOrderBy, fs.SqlInfoSupportsOrderByUnrelated, fs.SqlInfoSupportsLikeEscapeClause,
			fs.SqlInfoCorrelatedSubqueriesSupported,
		},
		false: {
			fs.SqlInfoFlightSqlServerSubstrait, fs.SqlInfoFlightSqlServerCancel, fs.SqlInfoFlightSqlServerBulkIngestion,
			fs.SqlInfoDDLCatalog, fs.SqlInfoDDLSchema, fs.SqlInfoDDLTable, fs.SqlInfoSupportsDifferentTableCorrelationNames,
			fs.SqlInfoSupportsNonNullableColumns, fs.SqlInfoSupportsIntegrityEnhancementFacility, fs.SqlInfoSelectForUpdateSupported,
			fs.SqlInfoStoredProceduresSupported, fs.SqlInfoMaxRowSizeIncludesBlobs, fs.SqlInfoTransactionsSupported,
			fs.SqlInfoDataDefinitionCausesTransactionCommit, fs.SqlInfoDataDefinitionsInTransactionsIgnored, fs.SqlInfoBatchUpdatesSupported,
			fs.SqlInfoSavePointsSupported, fs.SqlInfoNamedParametersSupported, fs.SqlInfoLocatorsUpdateCopy,
			fs.SqlInfoStoredFunctionsUsingCallSyntaxSupported,
		},
	} {
		for _, fact := range listed {
			all[fact] = truth
		}
	}
	return all
}
