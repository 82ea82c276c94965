package keyspace

import (
	"context"
	"errors"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/stretchr/testify/assert"

	"isotach/fault"
)

func TestTheFirstFolderNamesTheTable(t *testing.T) {
	for folder, want := range map[string]row{
		"ECMWF_HR/TMP/850": {"ECMWF_HR", "TMP/850", "a.000"},
		"SURFACE/PLOT":     {"SURFACE", "PLOT", "a.000"},
		"RADAR":            {"RADAR", "RADAR", "a.000"},
	} {
		assert.Equal(t, want, dataRow(folder, "a.000"))
		assert.Equal(t, folder, want.folder())
	}
}

func TestOnlyTablesOfFilesHoldData(t *testing.T) {
	table := func(columns ...string) *gocql.TableMetadata {
		described := &gocql.TableMetadata{Columns: map[string]*gocql.ColumnMetadata{}}
		for _, name := range columns {
			described.Columns[name] = &gocql.ColumnMetadata{Name: name}
		}
		return described
	}
	usual := table("dataPath", "column1", "value")
	k := Keyspace{Metadata: &gocql.KeyspaceMetadata{Tables: map[string]*gocql.TableMetadata{
		"ECMWF_HR": usual, "treeview": usual, "level": usual, "latestdatatime": usual, "users": table("dataPath", "value"),
	}}}
	assert.True(t, k.isDataTable("ECMWF_HR"))
	for _, name := range []string{"treeview", "level", "latestdatatime", "users", "absent"} {
		assert.False(t, k.isDataTable(name), name)
	}
}

// refusal is an error of Cassandra's native protocol, with its code.
type refusal int

func (r refusal) Code() int     { return int(r) }
func (refusal) Message() string { return "refused" }
func (refusal) Error() string   { return "refused" }

func TestOnlyFailuresThatMayPassAreUnavailable(t *testing.T) {
	for err, want := range map[error]fault.Kind{
		refusal(gocql.ErrCodeSyntax):       fault.Invalid,
		refusal(gocql.ErrCodeUnauthorized): fault.Invalid,
		refusal(gocql.ErrCodeInvalid):      fault.Invalid,
		refusal(gocql.ErrCodeConfig):       fault.Invalid,
		refusal(gocql.ErrCodeOverloaded):   fault.Unavailable,
		refusal(gocql.ErrCodeWriteTimeout): fault.Unavailable,
		errors.New("connection reset"):     fault.Unavailable,
	} {
		got := failure("SURFACE", err)
		assert.Equal(t, want, fault.KindOf(got), "%#v", err)
		assert.ErrorContains(t, got, "table SURFACE")
	}
	assert.Equal(t, fault.Canceled, fault.KindOf(failure("SURFACE", context.Canceled)))
	assert.NoError(t, failure("SURFACE", nil))
}
