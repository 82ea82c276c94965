package duck

/*
#cgo LDFLAGS: -Wl,--wrap=duckdb_je_malloc -Wl,--wrap=duckdb_je_realloc -Wl,--wrap=duckdb_je_free
#include <stdbool.h>
#include <stdint.h>

void isotachAllow(int64_t bytes);
void isotachSetRefusable(bool now);
void isotachSettle();
*/
import "C"

// allow changes the cap on all that the databases of this process allocate together. cap_linux.cpp enforces it.
func allow(bytes int64) { C.isotachAllow(C.int64_t(bytes)) }

// setRefusable says whether this thread may be refused memory.
func setRefusable(now bool) { C.isotachSetRefusable(C.bool(now)) }

// settle gives this thread its whole slack.
func settle() { C.isotachSettle() }
