package duck

/*
#cgo LDFLAGS: -Wl,--wrap=duckdb_je_malloc -Wl,--wrap=duckdb_je_realloc -Wl,--wrap=duckdb_je_free
#include <stdint.h>

void isotachAllow(int64_t bytes);
*/
import "C"

// allow changes the cap on all that the databases of this process allocate together. cap_linux.cpp enforces it.
func allow(bytes int64) { C.isotachAllow(C.int64_t(bytes)) }
