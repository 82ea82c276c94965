// DuckDB's memory_limit covers its buffers, but not the strings, lists and maps that expressions and aggregates build,
// and its C API takes no allocator. So the two that it uses are counted here: its jemalloc, which the linker sends
// through the __wrap_ functions, and operator new, which a program may replace.
//
// A refusal becomes an exception, which much of DuckDB does not expect. So a block is refused only where cap.go
// allows it, and only to a thread that is growing: one that reports an error or tidies up stays within its slack.

#include <malloc.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <new>

namespace {

// slack is how much a thread may take or give back before it looks at the total.
constexpr int64_t slack = 1 << 20;

std::atomic<int64_t> used{0}, allowed{0};
thread_local int64_t unsettled = 0;
thread_local bool refusable = false;

int64_t settle() {
  int64_t total = used += unsettled;
  unsettled = 0;
  return total;
}

bool fits(size_t bytes) {
  if (!refusable || (bytes < size_t(slack) && unsettled + int64_t(bytes) < slack)) return true;
  int64_t room = allowed - settle();
  return (room > 0 && bytes <= size_t(room)) || std::uncaught_exceptions() > 0 || std::current_exception();
}

void count(int64_t change) {
  unsettled += change;
  if (std::abs(unsettled) >= slack) settle();
}

}  // namespace

extern "C" {

void *__real_duckdb_je_malloc(size_t);
void *__real_duckdb_je_realloc(void *, size_t);
void __real_duckdb_je_free(void *);
size_t duckdb_je_malloc_usable_size(const void *);

void isotachAllow(int64_t bytes) { allowed += bytes; }

void isotachSetRefusable(bool now) { refusable = now; }

void isotachSettle() { settle(); }

void *__wrap_duckdb_je_malloc(size_t bytes) {
  void *block = fits(bytes) ? __real_duckdb_je_malloc(bytes) : nullptr;
  count(duckdb_je_malloc_usable_size(block));
  return block;
}

void *__wrap_duckdb_je_realloc(void *old, size_t bytes) {
  int64_t before = duckdb_je_malloc_usable_size(old);
  void *block = bytes <= size_t(before) || fits(bytes - before) ? __real_duckdb_je_realloc(old, bytes) : nullptr;
  if (block != nullptr) count(int64_t(duckdb_je_malloc_usable_size(block)) - before);
  return block;
}

void __wrap_duckdb_je_free(void *block) {
  count(-int64_t(duckdb_je_malloc_usable_size(block)));
  __real_duckdb_je_free(block);
}
}

void *operator new(size_t bytes) {
  void *block = fits(bytes) ? malloc(bytes == 0 ? 1 : bytes) : nullptr;
  if (block == nullptr) throw std::bad_alloc();
  count(malloc_usable_size(block));
  return block;
}

void operator delete(void *block) noexcept {
  count(-int64_t(malloc_usable_size(block)));
  free(block);
}

void operator delete(void *block, size_t) noexcept { operator delete(block); }
